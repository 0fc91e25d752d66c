package redfish

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	mockUser     = "admin"
	mockPassword = `s3cret "pass"`
	mockMAC      = "52:54:00:aa:bb:01"
	mockUUID     = "4c4c4544-0042-3010-8051-b4c04f4d5032"
	mockSystem   = "/redfish/v1/Systems/1"
)

type object = map[string]any

// mock is a BMC with one server. As made by newMock it keeps to the standard, and tests give it quirks.
type mock struct {
	*httptest.Server
	mutex sync.Mutex

	// quirk may answer a request itself. It runs with the mock locked, once the login has been checked.
	quirk      func(w http.ResponseWriter, r *http.Request, body object) (answered bool)
	system     object // laid over the system's usual fields
	systems    []string
	macs       []string
	manager    string
	mediaUnder string // the system or the manager
	byPatch    bool
	noSessions bool
	continuous bool   // it turns Once into Continuous
	copies     bool   // it downloads the whole medium at once
	etag       string // what it shows
	wantsETag  string // what it takes

	power, bootTarget, bootEnabled, image string

	sessions map[string]bool
	logins   int
	changes  []string // all that it has done, in order
	lastURL  string   // of the latest medium
}

func newMock(t *testing.T) *mock {
	m := &mock{
		systems: []string{mockSystem}, macs: []string{"52:54:00:AA:BB:00", strings.ToUpper(mockMAC)},
		manager: "/redfish/v1/Managers/1", mediaUnder: mockSystem,
		power: "Off", bootTarget: "None", bootEnabled: "Disabled", sessions: map[string]bool{},
	}
	m.Server = httptest.NewUnstartedServer(m)
	m.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(m.Close)
	return m
}

func (m *mock) with(do func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	do()
}

func (m *mock) history() (changes string) {
	m.with(func() { changes = strings.Join(m.changes, ", ") })
	return changes
}

func answer(w http.ResponseWriter, status int, body object) bool {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
	return true
}

func refuse(w http.ResponseWriter, status int, why string) bool {
	return answer(w, status, object{"error": object{"message": "See ExtendedInfo.", "@Message.ExtendedInfo": []object{{"Message": why}}}})
}

func linkTo(path string) object { return object{"@odata.id": path} }

func collectionOf(paths ...string) object {
	members := []object{}
	for _, path := range paths {
		members = append(members, linkTo(path))
	}
	return object{"Members": members}
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	var body object
	_ = json.NewDecoder(r.Body).Decode(&body)
	user, password, _ := r.BasicAuth()
	isOpen := r.URL.Path == "/redfish/v1/" || r.URL.Path == "/redfish/v1/Sessions"
	switch {
	case !isOpen && !m.sessions[r.Header.Get("X-Auth-Token")] && (user != mockUser || password != mockPassword):
		m.logins++
		refuse(w, http.StatusUnauthorized, "Log in.")
	case m.quirk != nil && m.quirk(w, r, body):
	case r.Method == http.MethodGet && m.resource(r.URL.Path) != nil:
		w.Header().Set("ETag", m.etag)
		answer(w, http.StatusOK, m.resource(r.URL.Path))
	case r.Method == http.MethodPatch && r.Header.Get("If-Match") != m.wantsETag:
		refuse(w, http.StatusPreconditionFailed, "Another ETag.")
	case r.Method != http.MethodDelete && r.Method != http.MethodGet && (body == nil || r.Header.Get("Content-Type") != "application/json"):
		refuse(w, http.StatusUnsupportedMediaType, "Send JSON.")
	default:
		m.act(w, r, body)
	}
}

func (m *mock) resource(path string) object {
	media := m.mediaUnder + "/VirtualMedia"
	switch path {
	case "/redfish/v1/":
		root := object{"Systems": linkTo("/redfish/v1/Systems")}
		if !m.noSessions {
			root["Links"] = object{"Sessions": linkTo("/redfish/v1/Sessions")}
		}
		return root
	case "/redfish/v1/Systems":
		return collectionOf(m.systems...)
	case m.manager, m.manager + "/Attributes", mockSystem + "/Settings":
		return object{"VirtualMedia": linkTo(m.manager + "/VirtualMedia")}
	case mockSystem + "/NICs":
		var nics []string
		for _, mac := range m.macs {
			nics = append(nics, path+"/"+mac)
		}
		return collectionOf(nics...)
	case media:
		return collectionOf(media+"/Floppy", media+"/CD")
	case media + "/Floppy":
		return object{"MediaTypes": []string{"Floppy", "USBStick"}, "Inserted": true, "Image": "http://files.example/floppy.img"}
	case media + "/CD":
		cd := object{"MediaTypes": []string{"CD", "DVD"}, "Inserted": m.image != "", "Image": m.image, "ImageName": nil}
		if !m.byPatch {
			cd["Actions"] = object{
				"#VirtualMedia.InsertMedia": object{"target": "/insert"}, "#VirtualMedia.EjectMedia": object{"target": "/eject"},
			}
		}
		return cd
	}
	if mac, ok := strings.CutPrefix(path, mockSystem+"/NICs/"); ok {
		return object{"MACAddress": mac}
	}
	if !slices.Contains(m.systems, path) {
		return nil
	}
	system := object{
		"UUID": mockUUID, "SerialNumber": "CZ1234 ", "PowerState": m.power,
		"Boot": object{
			"BootSourceOverrideTarget": m.bootTarget, "BootSourceOverrideEnabled": m.bootEnabled, "BootSourceOverrideMode": "UEFI",
			"BootSourceOverrideTarget@Redfish.AllowableValues": []string{"None", "Hdd", "Cd", "UsbCd"},
		},
		"EthernetInterfaces": linkTo(mockSystem + "/NICs"),
		"Links":              object{"ManagedBy": []object{linkTo(m.manager)}},
		"Actions":            object{"#ComputerSystem.Reset": object{"target": "/reset"}},
	}
	if m.mediaUnder == mockSystem {
		system["VirtualMedia"] = linkTo(media)
	}
	maps.Copy(system, m.system)
	return system
}

func (m *mock) act(w http.ResponseWriter, r *http.Request, body object) {
	image, _ := body["Image"].(string)
	switch r.Method + " " + r.URL.Path {
	case "POST /redfish/v1/Sessions":
		m.logins++
		if body["UserName"] != mockUser || body["Password"] != mockPassword {
			refuse(w, http.StatusUnauthorized, fmt.Sprintf("The password %s is wrong.", body["Password"]))
			return
		}
		token := fmt.Sprint("token-", m.logins)
		m.sessions[token] = true
		w.Header().Set("X-Auth-Token", token)
		w.Header().Set("Location", "https://its-own-name.invalid/session")
		w.WriteHeader(http.StatusCreated)
		return
	case "DELETE /session":
		delete(m.sessions, r.Header.Get("X-Auth-Token"))
	case "POST /insert", "POST /eject", "PATCH " + m.mediaUnder + "/VirtualMedia/CD":
		if _, has := body["Inserted"]; has != m.byPatch || image != "" && m.image != "" {
			refuse(w, http.StatusBadRequest, "Not in this form, or not now.")
			return
		}
		if err := m.setImage(image); err != nil {
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
	case "PATCH " + mockSystem, "PATCH " + mockSystem + "/Settings":
		boot := body["Boot"].(object)
		m.bootTarget = boot["BootSourceOverrideTarget"].(string)
		enabled, _ := boot["BootSourceOverrideEnabled"].(string)
		m.bootEnabled = cmp.Or(enabled, m.bootEnabled)
		m.changes = append(m.changes, m.bootTarget+" "+m.bootEnabled)
		if m.continuous {
			m.bootEnabled = "Continuous"
		}
	case "PATCH " + m.manager + "/Attributes":
		m.changes = append(m.changes, body["Attributes"].(object)["ServerBoot.1.FirstBootDevice"].(string))
	case "POST /reset":
		m.reset(body["ResetType"].(string))
	default:
		refuse(w, http.StatusNotFound, "No such thing.")
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (m *mock) reset(resetType string) {
	m.changes = append(m.changes, resetType)
	m.power = "Off"
	if resetType == "On" {
		m.power = "On"
		if m.bootEnabled == "Once" {
			m.bootEnabled = "Disabled"
		}
	}
}

func (m *mock) setImage(image string) error {
	change := "eject"
	if image != "" {
		change = "insert"
		m.lastURL = image
		span := "bytes=32768-34815"
		if m.copies {
			span = ""
		}
		if _, err := fetch(image, span); err != nil {
			return err
		}
	}
	m.image = image
	m.changes = append(m.changes, change)
	return nil
}

// fetch reads as a BMC does, which trusts any certificate.
func fetch(url, span string) ([]byte, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	if span != "" {
		request.Header.Set("Range", span)
	}
	transport := http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%s gives %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}
