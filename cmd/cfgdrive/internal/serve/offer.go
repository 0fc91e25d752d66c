package serve

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/layout"
	"cfgdrive/internal/ondrive/manifest"
	"cfgdrive/internal/textfile"
	"cfgdrive/seed/drive"
)

// Offer is one drive that a Server has.
type Offer struct {
	Path     string `json:"path"`
	ImageURL string `json:"image_url,omitempty"` // none for a folder
	SeedURL  string `json:"seed_url,omitempty"`  // for ds=nocloud;s=URL
	NoSeed   string `json:"no_seed,omitempty"`   // why a NoCloud drive has none
	NoIronic string `json:"no_ironic,omitempty"` // why Ironic cannot take a config-2 image from its URL

	Installer *Installer `json:"installer,omitempty"`

	image     *os.File // held open, so that a rebuild cannot change it between two ranges
	imageName string   // in its URL
	info      fs.FileInfo
	etag      string
	files     map[string]*io.SectionReader
	sent      func(Piece) // may be nil
}

// Installer says what an image does to a machine that boots it.
type Installer struct {
	Disk string `json:"disk"` // the rule
	Wipe bool   `json:"wipe"`
}

// openOffers takes an image, a drive that is a folder, or a folder of images.
func openOffers(path string, problems *diag.List) (offers []*Offer) {
	pos := diag.Pos{File: path}
	if !isFolderOfImages(path) {
		offer, err := openOffer(path)
		if err != nil {
			problems.Add(pos, err)
			return nil
		}
		return []*Offer{offer}
	}
	entries, err := os.ReadDir(path)
	problems.Add(pos, err)
	for _, entry := range entries {
		image := filepath.Join(path, entry.Name())
		if info, err := os.Stat(image); err != nil || !info.Mode().IsRegular() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		switch offer, err := openOffer(image); {
		case err == nil:
			offers = append(offers, offer)
		case !errors.Is(err, drive.ErrNotADrive) && !errors.Is(err, errNoSeedFiles):
			problems.Warnf(diag.Pos{}, "not served: %v", err)
		}
	}
	if len(offers) == 0 && err == nil {
		problems.Errorf(pos, "this folder holds no drive").
			Fix("name an image, a folder of images, or what `build --layout nocloud --format dir` wrote")
	}
	return offers
}

// isFolderOfImages tells such a folder from a drive that is a folder. A meta-data file beside
// images is one of their inputs, and does not make the folder a drive.
func isFolderOfImages(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return false
	}
	has := func(pattern string) bool {
		found, _ := fs.Glob(os.DirFS(path), pattern) // The patterns are sound.
		return len(found) > 0
	}
	isDrive := has(manifest.Path) || (has("meta-data") || has("openstack")) && !has("*.iso") && !has("*.img")
	return !isDrive
}

var errNoSeedFiles = errors.New("this image is no config drive")

func openOffer(path string) (*Offer, error) {
	d, err := drive.Open(path)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	offer := &Offer{Path: path, files: map[string]*io.SectionReader{}}
	switch {
	case d.Layout == "":
		return nil, errNoSeedFiles
	case d.Installer != nil: // The drive in it is for the disk that it writes, so it offers no seed.
		offer.Installer = &Installer{Disk: d.Installer.Disk, Wipe: d.Installer.Wipe}
	case d.Layout == layout.ConfigDrive && d.Format != drive.Ironic:
		// Ironic's agent tries any download as base64, and most raw images pass for that.
		offer.NoIronic = "it takes only a drive built with --format ironic"
	case d.HasPlan() && d.Layout == layout.NoCloud:
		offer.NoSeed = "its plan needs the drive as a disc"
	case d.Layout == layout.NoCloud:
		if err := offer.addSeedFiles(d); err != nil {
			return nil, err
		}
	}
	if d.Format == drive.Dir {
		if len(offer.files) == 0 {
			return nil, diag.Errorf(diag.Pos{}, "a folder can be served only as a NoCloud seed, and without a plan").
				Fix("build an image, and serve that")
		}
		return offer, nil
	}
	return offer, offer.openImage(filepath.Base(path))
}

func (o *Offer) openImage(name string) (err error) {
	o.image, err = os.Open(o.Path)
	if err != nil {
		return err
	}
	size, err := o.image.Seek(0, io.SeekEnd) // A disk's size is not in its stat.
	if err == nil {
		o.info, err = o.image.Stat()
	}
	if err != nil {
		return errors.Join(err, o.image.Close())
	}
	o.imageName = name
	o.etag = fmt.Sprintf(`"%x-%x"`, o.info.ModTime().UnixNano(), size)
	o.files[name] = io.NewSectionReader(o.image, 0, size)
	return nil
}

func (o *Offer) addSeedFiles(d *drive.Drive) error {
	paths := layout.NoCloud.Paths()
	for _, name := range []string{paths.MetaData, paths.UserData, paths.VendorData, paths.Network} {
		data, err := d.ReadFile(name)
		// An absent file is served empty, since cloud-init would ask for it eleven times.
		optional := name == paths.VendorData || name == paths.Network
		if err != nil && (!optional || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
		o.files[name] = io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
	}
	return nil
}

// folder is the offer's own secret, so that one node's URL does not lead to another's drive.
func (o *Offer) folder(token string) string {
	mac := hmac.New(sha256.New, []byte(token))
	full, _ := filepath.Abs(o.Path) // It has been opened, so it can be named.
	mac.Write([]byte(filepath.Base(full)))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// isStale reports whether the image has been replaced or changed since it was opened.
func (o *Offer) isStale() bool {
	now, err := os.Stat(o.Path)
	return o.info != nil && (err != nil || !os.SameFile(now, o.info) || !now.ModTime().Equal(o.info.ModTime()))
}

// reopenAt gives the image with a position of its own, or nil if its path now leads elsewhere.
func (o *Offer) reopenAt(offset int64) *os.File {
	file, err := os.Open(o.Path)
	if err != nil {
		return nil
	}
	now, err := file.Stat()
	if err == nil {
		_, err = file.Seek(offset, io.SeekStart)
	}
	if err != nil || !os.SameFile(now, o.info) {
		file.Close()
		return nil
	}
	return file
}

// loadToken reads the secret that paths derive from, and makes the file if there is none.
func loadToken(path string) (string, error) {
	const shortest = 16
	token := rand.Text()
	if path == "" {
		return token, nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_, err = file.WriteString(token + "\n")
		return token, errors.Join(err, file.Close())
	}
	if !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	text, err := textfile.Read(path)
	if err != nil {
		return "", err
	}
	token = strings.TrimSpace(string(text))
	if len(token) < shortest {
		return "", diag.Errorf(diag.Pos{File: path}, "a token of under %d characters could be guessed", shortest).
			Fix("remove the file, and a good one is made")
	}
	return token, nil
}
