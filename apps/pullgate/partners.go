package main

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// partner is an entry of the partners file. An organisation can have several.
type partner struct {
	Organisation      string `json:"organisation"`
	Username          string `json:"username"`
	Password          string `json:"password"`
	CertificateSHA256 string `json:"certificateSha256"`
}

type partnerRegistry struct {
	byUsername    map[string]partner
	byCertificate map[[sha256.Size]byte]string // fingerprint to organisation
	organisations map[string]bool
}

func readPartners(path string) (*partnerRegistry, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	partnerList, err := decodePartners(data)
	if err != nil {
		return nil, fmt.Errorf("%s must be a JSON list of {organisation, username, password}: %w", path, err)
	}
	registry, err := indexPartners(partnerList)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return registry, nil
}

func decodePartners(data []byte) (partnerList []partner, err error) {
	if data, _, err = transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data); err != nil {
		return nil, fmt.Errorf("save it as UTF-8: %w", err)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&partnerList)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return nil, fmt.Errorf("%s must be in quotes, not a bare %s", mismatch.Field, mismatch.Value)
	} else if ok {
		return nil, fmt.Errorf("unexpected JSON %s", mismatch.Value)
	}
	if errors.Is(err, io.EOF) || err == nil && len(partnerList) == 0 {
		return nil, errors.New("the list is empty")
	}
	if err == nil && len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0 {
		return nil, errors.New("unexpected data after the list")
	}
	return partnerList, err
}

func indexPartners(partnerList []partner) (*partnerRegistry, error) {
	registry := &partnerRegistry{
		byUsername:    map[string]partner{},
		byCertificate: map[[sha256.Size]byte]string{},
		organisations: map[string]bool{},
	}
	for i, p := range partnerList {
		if err := registry.addPartner(p); err != nil {
			return nil, fmt.Errorf("partner %d: %w", i+1, err)
		}
	}
	return registry, nil
}

func (registry *partnerRegistry) addPartner(p partner) error {
	switch _, isDuplicate := registry.byUsername[p.Username]; {
	case p.Organisation == "":
		return errors.New("the organisation is missing")
	case p.Organisation != strings.TrimSpace(p.Organisation) || p.Username != strings.TrimSpace(p.Username):
		return fmt.Errorf("the organisation %q or the username %q has leading or trailing white space",
			p.Organisation, p.Username)
	case (p.Username == "") != (p.Password == "") || p.Username == "" && p.CertificateSHA256 == "":
		return fmt.Errorf("%s needs a username with a password, or a certificateSha256", p.Organisation)
	case isDuplicate:
		return fmt.Errorf("the username %q is listed twice", p.Username)
	case p.Username != "":
		registry.byUsername[p.Username] = p
	}
	registry.organisations[p.Organisation] = true
	if p.CertificateSHA256 == "" {
		return nil
	}
	sum, err := hex.DecodeString(strings.NewReplacer(":", "", " ", "").Replace(p.CertificateSHA256))
	if err != nil || len(sum) != sha256.Size {
		return fmt.Errorf("the certificateSha256 of %s must be 64 hexadecimal digits", p.Organisation)
	}
	if other := registry.byCertificate[[sha256.Size]byte(sum)]; other != "" && other != p.Organisation {
		return fmt.Errorf("%s has the same certificate as %s", p.Organisation, other)
	}
	registry.byCertificate[[sha256.Size]byte(sum)] = p.Organisation
	return nil
}

// getCertificateOrganisation returns the organisation of the connection's client certificate, or "" if it is missing,
// unlisted or outside its validity period.
func (registry *partnerRegistry) getCertificateOrganisation(connection *tls.ConnectionState) string {
	if connection == nil || len(connection.PeerCertificates) == 0 {
		return ""
	}
	certificate := connection.PeerCertificates[0]
	if now := time.Now(); now.Before(certificate.NotBefore) || now.After(certificate.NotAfter) {
		return ""
	}
	return registry.byCertificate[sha256.Sum256(certificate.Raw)]
}
