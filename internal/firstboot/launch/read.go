package launch

import (
	"bytes"
	"encoding/base64"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"path"
	"strings"
)

// Env returns the env file that a script made by Boothook writes, and whether script is one.
func Env(script string) (env []byte, found bool) {
	// What printer puts before and after its text.
	start, end, _ := strings.Cut(printer("env_base64", "\x00"), "\x00")
	_, rest, found := strings.Cut(script, start)
	encoded, _, _ := strings.Cut(rest, end)
	env, err := base64.StdEncoding.DecodeString(encoded)
	return env, found && err == nil
}

// EnvFile is what a boothook writes, and where.
type EnvFile struct {
	Path string `json:"path"`
	Text []byte `json:"text"`
}

// FindEnv reads the env file out of the user-data of the drive with this id.
func FindEnv(userData []byte, driveID string) (env EnvFile, found bool) {
	script := string(firstPart(userData))
	rest, ours := strings.CutPrefix(script, header(driveID)+"env_path='")
	quoted, _, _ := strings.Cut(rest, "'\nenv_base64() {\n")
	env.Path = strings.ReplaceAll(quoted, `'\''`, "'")
	env.Text, found = Env(script)
	return env, ours && found && path.IsAbs(env.Path)
}

// firstPart is where the builder puts the boothook. With no other part, it is the whole of the user-data.
func firstPart(userData []byte) []byte {
	message, err := mail.ReadMessage(bytes.NewReader(userData))
	if err != nil {
		return userData
	}
	_, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil {
		return userData
	}
	part, err := multipart.NewReader(message.Body, parameters["boundary"]).NextRawPart()
	if err != nil {
		return nil
	}
	body, err := io.ReadAll(base64.NewDecoder(base64.StdEncoding, part))
	if err != nil {
		return nil
	}
	return body
}
