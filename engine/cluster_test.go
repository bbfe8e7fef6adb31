package engine_test

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"

	"github.com/perdure-dev/perdure"
	"github.com/perdure-dev/perdure/engine"
	"github.com/perdure-dev/perdure/internal/testutil/pgtest"
	"github.com/perdure-dev/perdure/internal/testutil/redistest"
	"github.com/perdure-dev/perdure/internal/testutil/testbed"
)

func TestEnginesOnSameDatabaseFormCluster(t *testing.T) {
	const reviews = 12
	url := pgtest.URL(t)
	first, closeFirst := openEngine(t, url, engine.Cluster(engine.ClusterConfig{Partitions: 6}))
	encrypted := &tls.Config{Certificates: []tls.Certificate{redistest.NewCertificate(t).TLS}}
	second, closeSecond := openEngine(t, url, engine.Cluster(engine.ClusterConfig{TLS: encrypted}))
	third, _ := openEngine(t, url)
	testbed.WaitUntil(t, "each holds two partitions", func() bool {
		return pgtest.Query(t, url, "SELECT count(*) FROM perdure.members WHERE cardinality(partitions) = 2") == "3"
	})
	for i := range reviews {
		startReview(t, first, fmt.Sprint(i))
	}
	closeFirst()
	for i := range reviews {
		testbed.Must(t, perdure.Raise(t.Context(), second, verdict, fmt.Sprint(i), true))
	}
	closeSecond()
	for i := range reviews {
		_, err := review.Run(third, fmt.Sprint(i)).Wait(t.Context())
		testbed.Must(t, err)
	}
	if actual, _, err := perdure.Read(t.Context(), third, counter); actual != reviews || err != nil {
		t.Errorf("%d reviews counted %d (%v)", reviews, actual, err)
	}
}

func TestOpenRejectsInvalidClusterConfig(t *testing.T) {
	url := pgtest.URL(t)
	for expected, config := range map[string]engine.ClusterConfig{
		"listening for other nodes": {Listen: "127.0.0.1"},
		"address to advertise":      {Advertise: "node1:none"},
		"exactly one certificate":   {TLS: new(tls.Config)},
		"number of partitions":      {Partitions: -1},
	} {
		if _, err := engine.Open(url, engine.Cluster(config)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%+v returned %v, expected %q", config, err, expected)
		}
	}
}
