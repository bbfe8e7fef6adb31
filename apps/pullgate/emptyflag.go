package main

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/perdure-dev/perdure/cache"
)

// channel is the cache key of an empty flag. It includes Path, because one backend can serve several endpoints.
type channel struct{ Organisation, Path, MPC string }

// noMessages stores generations. A generation is a random token for the interval between two invalidations of an
// organisation, stored under a key with only Organisation. An empty flag is a channel's entry: it holds the generation
// in which its poll started, and is valid only while that generation is current.
//
// One removal therefore invalidates all channels, and a slow poll can only write a flag that is already stale. A
// replica or a client-side copy could return an old generation, so only the primary is read.
var noMessages = cache.NewKey[channel, string]("NoMessagesAvailable", generationTTL, cache.Primary())

// generationTTL expires the generation of an idle organisation, which costs one backend poll per channel.
const generationTTL = 24 * time.Hour

func getGenerationKey(organisation string) channel { return channel{Organisation: organisation} }

// lookUpEmptyFlag reports in one round trip whether ch is flagged empty. It also returns the current generation, which
// it creates if there is none.
func lookUpEmptyFlag(ctx context.Context, c *cache.Cache, ch channel) (empty bool, generation string, err error) {
	entries, err := noMessages.GetMany(ctx, c, getGenerationKey(ch.Organisation), ch)
	if err != nil {
		return false, "", err
	}
	if current, flag := entries[0], entries[1]; current.Found {
		return flag == current, current.Value, nil
	}
	generation, err = noMessages.Load(ctx, c, getGenerationKey(ch.Organisation),
		func(context.Context, channel) (string, error) { return rand.Text(), nil })
	return false, generation, err
}

// setEmptyFlag flags ch as empty until expiry, for a poll that started in generation.
func setEmptyFlag(ctx context.Context, c *cache.Cache, ch channel, generation string, expiry time.Time) {
	if remaining := time.Until(expiry); remaining > 0 {
		_ = noMessages.SetFor(ctx, c, ch, generation, remaining) // on an error, the next poll goes to the backend
	}
}

// invalidateFlags invalidates all flags of organisation, including those that in-flight polls will set.
func invalidateFlags(ctx context.Context, c *cache.Cache, organisation string) error {
	return noMessages.Remove(ctx, c, getGenerationKey(organisation))
}
