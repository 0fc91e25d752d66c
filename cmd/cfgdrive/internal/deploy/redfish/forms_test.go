package redfish

import (
	"cmp"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cfgdrive/seed/spec"
	"cfgdrive/test/testkit"
)

const installed = "insert, Cd Once, On, eject"

type quirk = func(w http.ResponseWriter, r *http.Request, body object) bool

// on gives a quirk to the requests with one method and path.
func on(route string, do quirk) quirk {
	return func(w http.ResponseWriter, r *http.Request, body object) bool {
		return r.Method+" "+r.URL.Path == route && do(w, r, body)
	}
}

// refusing answers a route with status, so many times.
func refusing(route string, times, status int, why string) quirk {
	return on(route, func(w http.ResponseWriter, _ *http.Request, _ object) bool {
		times--
		return times >= 0 && refuse(w, status, why)
	})
}

const always = 1 << 30

// asTask makes a task of inserting, which runs for two polls and then gives the last answer.
func asTask(m *mock, status int, last object) quirk {
	polls, image := 0, ""
	return func(w http.ResponseWriter, r *http.Request, body object) bool {
		switch r.URL.Path {
		case "/insert":
			image = body["Image"].(string)
			w.Header().Set("Location", "/task")
			return answer(w, http.StatusAccepted, nil)
		case "/task":
			polls++
			if polls < 3 {
				return answer(w, []int{http.StatusAccepted, http.StatusOK}[polls%2], object{"TaskState": "Running"})
			}
			if last["TaskState"] != "Exception" {
				_ = m.setImage(image)
			}
			return answer(w, status, last)
		}
		return false
	}
}

// withBusyDrive lists a first CD drive, in which somebody has put a medium from the console.
func withBusyDrive(w http.ResponseWriter, r *http.Request, _ object) bool {
	switch r.URL.Path {
	case mockSystem + "/VirtualMedia":
		return answer(w, http.StatusOK, collectionOf("/busy", r.URL.Path+"/CD"))
	case "/busy":
		return answer(w, http.StatusOK, object{"MediaTypes": []string{"CD"}, "Inserted": true})
	}
	return false
}

type scenario struct {
	set              func(r *rig)
	failure, history string
}

func runScenarios(t *testing.T, scenarios map[string]scenario) {
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			s.set(r)
			r.expect(r.deploy(), s.failure, s.history)
		})
	}
}

func TestMediaGoByPlainHTTPOnlyWhenAsked(t *testing.T) {
	knowsOnlyHTTP := on("POST /insert", func(w http.ResponseWriter, _ *http.Request, body object) bool {
		return !strings.HasPrefix(fmt.Sprint(body["Image"]), "http://") && refuse(w, 400, "The protocol is not supported.")
	})
	runScenarios(t, map[string]scenario{
		"by default": {failure: "use --no-tls", set: func(r *rig) { r.quirk = knowsOnlyHTTP }},
		"when asked": {history: installed, set: func(r *rig) {
			r.quirk = knowsOnlyHTTP
			r.options.NoTLS = true
		}},
	})
}

func TestFormsOfMedia(t *testing.T) {
	byPatch := func(shown, taken string) func(*rig) {
		return func(r *rig) {
			r.byPatch = true
			r.etag = shown
			r.wantsETag = taken
		}
	}
	runScenarios(t, map[string]scenario{
		"under the system":            {set: func(*rig) {}, history: installed},
		"under the manager":           {set: func(r *rig) { r.mediaUnder = r.manager }, history: installed},
		"a drive is not booted":       {set: (*rig).useDrive, history: "insert, On, eject"},
		"by PATCH":                    {set: byPatch("", ""), history: installed},
		"by PATCH with an ETag":       {set: byPatch(`W/"1"`, `W/"1"`), history: installed},
		"a weak ETag taken as strong": {set: byPatch(`W/"1"`, `"1"`), history: installed},
		"an ETag that is not taken":   {set: byPatch(`"1"`, ""), history: installed},
		"an ETag that is not shown":   {set: byPatch("", "*"), history: installed},
		"the protocol and method are required": {history: installed, set: func(r *rig) {
			r.quirk = on("POST /insert", func(w http.ResponseWriter, _ *http.Request, body object) bool {
				return body["TransferProtocolType"] != "HTTPS" && refuse(w, 400, "TransferProtocolType is missing.") ||
					body["TransferMethod"] != "Stream" && refuse(w, 400, "TransferMethod is missing.")
			})
		}},
		"a drive for the console only, on a first page": {history: installed, set: func(r *rig) {
			r.quirk = func(w http.ResponseWriter, request *http.Request, _ object) bool {
				switch request.URL.RequestURI() {
				case mockSystem + "/VirtualMedia":
					return answer(w, 200, object{"Members": []object{linkTo("/kvm")}, "Members@odata.nextLink": request.URL.Path + "?page=2"})
				case "/kvm":
					actions := object{"#VirtualMedia.InsertMedia": object{"target": "/kvm/insert"}}
					return answer(w, 200, object{"MediaTypes": []string{"DVD"}, "Actions": actions})
				}
				return false
			}
		}},
		"no CD drive": {failure: "no virtual CD drive", set: func(r *rig) {
			r.system = object{"VirtualMedia": nil}
		}},
		"another's medium": {failure: "holds rescue.iso, which may be in use", set: func(r *rig) {
			r.image = "http://user:s3cret@files.example/rescue.iso?key=s3cret"
		}},
		"another's medium, which may go": {history: "eject, " + installed, set: func(r *rig) {
			r.image = "http://files.example/rescue.iso"
			r.options.EjectOther = true
		}},
		"a drive beside another's medium": {history: "insert, On, eject", set: func(r *rig) {
			r.useDrive()
			r.quirk = withBusyDrive
		}},
		"an installer beside another's medium": {failure: "/busy holds a medium", set: func(r *rig) { r.quirk = withBusyDrive }},
		"the medium of a killed run": {history: "eject, " + installed, set: func(r *rig) {
			r.image = "http://127.0.0.1:1/0123/cfgdrive-node1.iso"
		}},
		"an address that the BMC cannot fetch": {failure: "fetched nothing from https://127.0.0.1:", set: func(r *rig) {
			r.quirk = on("POST /insert", func(w http.ResponseWriter, _ *http.Request, body object) bool {
				r.lastURL = body["Image"].(string)
				return refuse(w, 500, "Cannot fetch "+r.lastURL)
			})
		}},
		"a medium that never goes in": {failure: "has not inserted it", set: func(r *rig) {
			r.pace.busy = 10 * time.Millisecond
			r.quirk = on("POST /insert", func(w http.ResponseWriter, _ *http.Request, _ object) bool { return answer(w, 200, nil) })
		}},
		"a medium that does not come out": {failure: "Stuck.", history: "insert, Cd Once, On", set: func(r *rig) {
			r.quirk = refusing("POST /eject", always, 400, "Stuck.")
		}},
	})
}

func TestFormsOfBootAndPower(t *testing.T) {
	needing := func(field string, has bool) quirk {
		return on("PATCH "+mockSystem, func(w http.ResponseWriter, _ *http.Request, body object) bool {
			return (body["Boot"].(object)[field] != nil) != has && refuse(w, 400, "Not so.")
		})
	}
	restarting := func(q quirk) func(*rig) {
		return func(r *rig) {
			r.power = "On"
			r.node.Restart = true
			r.pace.shutdown = 10 * time.Millisecond
			r.quirk = q
		}
	}
	runScenarios(t, map[string]scenario{
		"Once becomes Continuous": {set: func(r *rig) { r.continuous = true }, history: "insert, Cd Once, On, Hdd Once, eject"},
		"Supermicro":              {set: func(r *rig) { r.system = object{"Manufacturer": "Supermicro"} }, history: "insert, UsbCd Once, On, eject"},
		"iDRAC":                   {set: func(r *rig) { r.manager = "/redfish/v1/Managers/iDRAC.Embedded.1" }, history: "insert, VCD-DVD, On, eject"},
		"iDRAC without attributes": {history: installed, set: func(r *rig) {
			r.manager = "/redfish/v1/Managers/iDRAC.Embedded.1"
			r.quirk = refusing("GET "+r.manager+"/Attributes", always, 404, "")
		}},
		"the mode is required": {set: func(r *rig) { r.quirk = needing("BootSourceOverrideMode", true) }, history: installed},
		"Once is set already": {history: installed, set: func(r *rig) {
			r.bootEnabled = "Once"
			r.quirk = needing("BootSourceOverrideEnabled", false)
		}},
		"a settings resource": {history: installed, set: func(r *rig) {
			r.system = object{"@Redfish.Settings": object{"SettingsObject": linkTo(mockSystem + "/Settings")}}
			r.quirk = refusing("PATCH "+mockSystem, always, 400, "Read-only.")
		}},
		"the override is refused": {failure: "403 Forbidden: Not yours.", history: "insert, eject", set: func(r *rig) {
			r.quirk = refusing("PATCH "+mockSystem, always, 403, "Not\r\n\x1byours.")
		}},
		"power on is refused": {failure: "No power.", history: "insert, Cd Once, Hdd Once, eject", set: func(r *rig) {
			r.copies = true
			r.quirk = refusing("POST /reset", always, 400, "No power.")
		}},
		"powered on":          {set: func(r *rig) { r.power = "On" }, failure: "--restart"},
		"of an unknown state": {set: func(r *rig) { r.power = "" }, failure: "--restart"},
		"restarted":           {set: restarting(nil), history: "insert, GracefulShutdown, Cd Once, On, eject"},
		"restarted, and deaf": {history: "insert, ForceOff, Cd Once, On, eject", set: restarting(
			on("POST /reset", func(w http.ResponseWriter, _ *http.Request, body object) bool {
				return body["ResetType"] == "GracefulShutdown" && answer(w, 200, nil)
			}))},
		"not restarted if the medium fails": {set: restarting(refusing("POST /insert", always, 400, "No.")), failure: "No."},
	})
}

func TestBusyBMCs(t *testing.T) {
	with := func(q quirk) func(*rig) { return func(r *rig) { r.quirk = q } }
	withTask := func(status int, last object) func(*rig) {
		return func(r *rig) { r.quirk = asTask(r.mock, status, last) }
	}
	runScenarios(t, map[string]scenario{
		"503":                  {set: with(refusing("POST /redfish/v1/Sessions", 3, 503, "")), history: installed},
		"409":                  {set: with(refusing("POST /reset", 3, 409, "")), history: installed},
		"500 for a read":       {set: with(refusing("GET "+mockSystem, 3, 500, "")), history: installed},
		"500 for a reset":      {set: with(refusing("POST /reset", 1, 500, "")), failure: "500", history: "insert, Cd Once, Hdd Once, eject"},
		"iLO during POST":      {set: with(refusing("PATCH "+mockSystem, 2, 400, "iLO.2.8.UnableToModifyDuringSystemPOST")), history: installed},
		"a task":               {set: withTask(200, object{"TaskState": "Completed"}), history: installed},
		"a task monitor":       {set: withTask(204, nil), history: installed},
		"a task that has gone": {set: withTask(404, nil), history: installed},
		"a task that fails": {
			set: withTask(200, object{"TaskState": "Exception", "Messages": []object{{"Message": "No share."}}}), failure: "has failed: No share.",
		},
		"for ever": {failure: "503 Service Unavailable: Busy.", set: func(r *rig) {
			r.pace.busy = 20 * time.Millisecond
			r.quirk = refusing("GET "+mockSystem, always, 503, "Busy.")
		}},
		"a connection that drops": {history: installed, set: func(r *rig) {
			drops := 2
			r.quirk = on("GET "+mockSystem, func(http.ResponseWriter, *http.Request, object) bool {
				drops--
				if drops >= 0 {
					panic(http.ErrAbortHandler)
				}
				return false
			})
		}},
	})
}

func TestRetryAfterIsKept(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var asked []time.Time
	r.quirk = on("POST /insert", func(w http.ResponseWriter, _ *http.Request, _ object) bool {
		asked = append(asked, time.Now())
		w.Header().Set("Retry-After", []string{"", "1", "86400"}[len(asked)])
		return refuse(w, 503, "Later.")
	})
	r.expect(r.deploy(), "Later.", "")
	if len(asked) != 2 || asked[1].Sub(asked[0]) < time.Second {
		t.Errorf("it asked at %v", asked)
	}
}

func TestLogins(t *testing.T) {
	runScenarios(t, map[string]scenario{
		"basic":                     {set: func(r *rig) { r.noSessions = true }, history: installed},
		"sessions that do not work": {set: func(r *rig) { r.quirk = refusing("POST /redfish/v1/Sessions", always, 405, "") }, history: installed},
		"a root behind the login":   {set: func(r *rig) { r.quirk = refusing("GET /redfish/v1/", 1, 401, "") }, history: installed},
		"a session that lapses": {history: installed, set: func(r *rig) {
			r.quirk = on("POST /reset", func(http.ResponseWriter, *http.Request, object) bool {
				clear(r.sessions)
				return false
			})
		}},
		"none given": {failure: "check bmc-user", set: func(r *rig) { r.keys = map[spec.Key]string{spec.Target: "redfish+http://HOST"} }},
		"not a BMC": {failure: "is not Redfish", set: func(r *rig) {
			r.quirk = func(w http.ResponseWriter, _ *http.Request, _ object) bool {
				fmt.Fprint(w, "<html>")
				return true
			}
		}},
	})
}

func TestAWrongPasswordIsTriedOnce(t *testing.T) {
	r := newRig(t)
	t.Setenv("BMC_PASSWORD", "s3cret-mistyped")
	delete(r.keys, spec.BMCPassFile)
	r.keys[spec.BMCPassEnv] = "BMC_PASSWORD"
	r.expect(r.deploy(), "The password *** is wrong", "")
	if r.logins != 1 {
		t.Errorf("it was tried %d times", r.logins)
	}
}

func TestNothingGoesToAnotherHost(t *testing.T) {
	var requests atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	t.Cleanup(func() {
		other.Close()
		if requests.Load() > 0 {
			t.Error("the other host was asked")
		}
	})
	redirecting := func(route, to string) func(*rig) {
		return func(r *rig) {
			r.quirk = on(route, func(w http.ResponseWriter, request *http.Request, _ object) bool {
				w.Header().Set("Location", to)
				return request.URL.RawQuery == "" && answer(w, http.StatusMovedPermanently, nil)
			})
		}
	}
	const refused = "which is not its address"
	runScenarios(t, map[string]scenario{
		"a redirect":            {set: redirecting("GET "+mockSystem, other.URL), failure: refused},
		"a redirect of a login": {set: redirecting("POST /redfish/v1/Sessions", other.URL), failure: refused},
		"a link":                {set: func(r *rig) { r.systems = []string{strings.TrimPrefix(other.URL, "http:")} }, failure: refused},
		"a redirect in the BMC": {set: redirecting("POST /insert", "/insert?again"), history: installed},
		"a redirect to itself":  {set: redirecting("GET "+mockSystem, mockSystem), failure: "without end"},
	})
}

func TestTLS(t *testing.T) {
	sample := httptest.NewTLSServer(nil) // Every such server has this certificate.
	sample.Close()
	der := sample.Certificate().Raw
	text := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	dir := t.TempDir()
	testkit.WriteFiles(t, dir, map[string]string{
		"ca.pem": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "ca.cer": string(der), "empty": "",
	})
	sum := sha256.Sum256(der)
	shown := fmt.Sprintf("bmc-fingerprint: %x", sum)
	with := func(key spec.Key, value string) func(*rig) {
		return func(r *rig) {
			r.tls = true
			r.keys[spec.Target] = "redfish://HOST"
			r.keys[key] = value
		}
	}
	runScenarios(t, map[string]scenario{
		"untrusted":           {set: with(spec.BMCCA, ""), failure: shown},
		"an authority":        {set: with(spec.BMCCA, filepath.Join(dir, "ca.pem")), history: installed},
		"an authority in DER": {set: with(spec.BMCCA, filepath.Join(dir, "ca.cer")), history: installed},
		"no authority":        {set: with(spec.BMCCA, filepath.Join(dir, "empty")), failure: "holds no certificate"},
		"a fingerprint":       {set: with(spec.BMCFingerprint, fmt.Sprintf("%x", sum)), history: installed},
		"as OpenSSL prints it": {
			set: with(spec.BMCFingerprint, "sha256 Fingerprint="+strings.ReplaceAll(fmt.Sprintf("% X", sum), " ", ":")), history: installed,
		},
		"another fingerprint": {set: with(spec.BMCFingerprint, strings.Repeat("ab", 32)), failure: shown},
		"a SHA-1":             {set: with(spec.BMCFingerprint, strings.Repeat("ab", 20)), failure: "64 hexadecimal digits"},
		"a port without TLS":  {set: func(r *rig) { r.keys[spec.Target] = "redfish://HOST" }, failure: "write redfish+http://"},
	})
}

func TestOnlyTheDrivesServerIsChanged(t *testing.T) {
	type facts struct {
		target          string
		drive, bmc      []string
		wipe, isRunning bool
	}
	given := func(f facts) func(*rig) {
		return func(r *rig) {
			r.keys[spec.Target] += f.target
			r.keys[spec.Wipe] = map[bool]string{true: "yes", false: "no"}[f.wipe]
			r.power = map[bool]string{true: "On", false: "Off"}[f.isRunning]
			r.node.MACs = f.drive
			r.node.Restart = true
			r.macs = f.bmc
		}
	}
	ours, other, blank := []string{mockMAC}, []string{"52:54:00:aa:bb:02"}, []string{"00:00:00:00:00:00"}
	runScenarios(t, map[string]scenario{
		"a match":              {set: given(facts{drive: ours, bmc: []string{"52-54-00-AA-BB-01"}, wipe: true}), history: installed},
		"one match of two":     {set: given(facts{drive: append(other, ours...), bmc: ours, wipe: true}), history: installed},
		"another server":       {set: given(facts{drive: ours, bmc: other}), failure: "it has the MACs 52:54:00:aa:bb:02, and the drive has " + mockMAC},
		"no MAC, a blank disk": {set: given(facts{bmc: ours}), history: installed},
		"no MAC, wipe":         {set: given(facts{bmc: ours, wipe: true}), failure: "this server has " + mockMAC},
		"no MAC, a restart":    {set: given(facts{bmc: ours, isRunning: true}), failure: "a restart needs that"},
		"none listed, wipe":    {set: given(facts{drive: ours, bmc: blank, wipe: true}), failure: "?serial=CZ1234"},
		"its serial":           {set: given(facts{target: "?serial=cz1234", drive: ours, wipe: true}), history: installed},
		"another serial":       {set: given(facts{target: "?serial=CZ9", drive: ours, bmc: ours}), failure: `its serial number is "CZ1234"`},
		"its UUID in the path": {history: installed, set: func(r *rig) {
			given(facts{target: systemsPath + "/" + mockUUID, wipe: true})(r)
			r.systems = append(r.systems, systemsPath+"/"+mockUUID)
			r.system = object{"@Redfish.Settings": object{"SettingsObject": linkTo(mockSystem + "/Settings")}}
		}},
		"two systems": {failure: mockSystem + ", " + systemsPath + "/2", set: func(r *rig) { r.systems = append(r.systems, systemsPath+"/2") }},
		"one of two": {history: installed, set: func(r *rig) {
			r.systems = []string{systemsPath + "/0", mockSystem}
			r.keys[spec.Target] += mockSystem + "/"
		}},
		"no such system": {failure: "end the target with one of " + mockSystem, set: func(r *rig) { r.keys[spec.Target] += systemsPath + "/9" }},
	})
}

func TestAServersID(t *testing.T) {
	for shown, want := range map[string]string{
		strings.ToUpper(mockUUID): mockUUID, "": mockSystem, "00000000-0000-0000-0000-000000000000": mockSystem,
		"03000200-0400-0500-0006-000700080009": mockSystem,
	} {
		r := newRig(t)
		r.system = object{"UUID": shown}
		testkit.Must(t, r.open())
		id, err := r.target.Look(t.Context())
		r.expect(r.finish(err), "", "")
		if strings.TrimPrefix(id, r.Listener.Addr().String()) != want {
			t.Errorf("the UUID %q gives %q", shown, id)
		}
	}
}

func TestMistakesInTheKeys(t *testing.T) {
	scenarios := map[string]scenario{}
	for _, mistake := range []struct {
		key            spec.Key
		value, failure string
	}{
		{key: spec.Target, value: "redfish://admin:s3cret@HOST", failure: "no user or password"},
		{key: spec.Target, value: "redfish://admin:s3cret/#?@HOST", failure: "no user or password"},
		{key: spec.Target, value: "redfish://admin:s3cret"},
		{key: spec.Target, value: "redfish://HOST?password=s3cret"},
		{key: spec.Target, value: "redfish://HOST?serial=1&password=s3cret"},
		{key: spec.Target, value: "redfish://HOST/redfish/v1/Managers/1"},
		{key: spec.Target, value: "redfish:///redfish/v1"},
		{key: spec.BMCUser, failure: "for no user"},
		{key: spec.BMCUser, value: "admin:s3cret", failure: "no colon"},
		{key: spec.BMCPassFile, failure: "has no password"},
		{key: spec.BMCPassFile, value: "s3cret", failure: "cannot be read"},
		{key: spec.Format, value: "vfat", failure: "use iso or installer"},
	} {
		scenarios[fmt.Sprint(mistake.key, "=", mistake.value)] = scenario{
			set: func(r *rig) { r.keys[mistake.key] = mistake.value }, failure: cmp.Or(mistake.failure, "not the address of a BMC"),
		}
	}
	runScenarios(t, scenarios)
}

func FuzzParseTarget(f *testing.F) {
	for _, seed := range []string{"redfish://bmc", "redfish+http://[::1]:8000/redfish/v1/", "redfish://bmc/redfish/v1/Systems/a%20b?serial=1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		var k keys
		if k.parseTarget(address) == nil && (k.origin.Host == "" || k.system != "" && !strings.HasPrefix(k.system, systemsPath+"/")) {
			t.Errorf("%q gives %+v", address, k)
		}
	})
}
