// Package email lays MIME messages out as Python's email package does, with bare
// line feeds. mime/multipart would write carriage returns, and sort the headers.
package email

import (
	"encoding/base64"
	"slices"
	"strings"
)

// Multipart joins parts, each of which is its headers, an empty line and its body.
// No part may hold the boundary.
func Multipart(boundary string, parts []string) string {
	var out strings.Builder
	out.WriteString(`Content-Type: multipart/mixed; boundary="` + boundary + "\"\nMIME-Version: 1.0\n")
	for _, part := range parts {
		out.WriteString("\n--" + boundary + "\n" + part)
	}
	out.WriteString("\n--" + boundary + "--\n")
	return out.String()
}

// Base64 encodes a body in lines of 76 characters.
func Base64(body []byte) string {
	const bytesPerLine = 57
	var lines []byte
	for chunk := range slices.Chunk(body, bytesPerLine) {
		lines = base64.StdEncoding.AppendEncode(lines, chunk)
		lines = append(lines, '\n')
	}
	return string(lines)
}
