package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/perdure-dev/perdure/apps/agentcount/jsonfile"
)

const defaultSettingsFile = "local.settings.json"

// settings holds a settings file's values, keyed by lowercase name.
type settings map[string]string

func loadSettings(explicitPath string) (settings, error) {
	path := cmp.Or(explicitPath, defaultSettingsFile)
	decoder, err := jsonfile.NewDecoder(path)
	if explicitPath == "" && errors.Is(err, fs.ErrNotExist) {
		return settings{}, nil
	}
	if err != nil {
		return nil, err
	}
	var file struct {
		IsEncrypted any
		Values      map[string]any
	}
	decoder.UseNumber()
	if err := decoder.Decode(&file); err != nil || file.Values == nil {
		return nil, fmt.Errorf(`%s must hold its settings in an object named "Values"`, path)
	}
	if strings.EqualFold(fmt.Sprint(file.IsEncrypted), "true") {
		return nil, fmt.Errorf("%s is encrypted; decrypt it, or use environment variables", path)
	}
	values := settings{}
	for name, value := range file.Values {
		if value != nil {
			values[strings.ToLower(strings.TrimSpace(name))] = fmt.Sprint(value)
		}
	}
	return values, nil
}

// getValue returns the setting name from the environment, or else from the file. A template placeholder such as "<api
// key>" counts as unset.
func (s settings) getValue(name string) string {
	value := strings.TrimSpace(cmp.Or(os.Getenv(name), os.Getenv(strings.ToUpper(name)), s[strings.ToLower(name)]))
	if strings.HasPrefix(value, "<") && strings.HasSuffix(value, ">") {
		return ""
	}
	return value
}
