package plan

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"cfgdrive/internal/diag"
	"cfgdrive/internal/ondrive/envfile"
	"cfgdrive/internal/python/pyyaml"
)

func builtin(t testing.TB, name string) *Plan {
	t.Helper()
	var problems diag.List
	p := Load(name, &problems)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return p
}

func envOf(t testing.TB, text string) *envfile.Env {
	t.Helper()
	var env envfile.Env
	var problems diag.List
	env.Parse("site.env", []byte(text), &problems)
	if problems.Failed() {
		t.Fatal(problems)
	}
	return &env
}

func yamlOf(t *testing.T, text string) *pyyaml.Node {
	t.Helper()
	document, err := pyyaml.Parse("pillar", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return document.Root
}

func driveWith(names ...string) fstest.MapFS {
	drive := fstest.MapFS{}
	for _, name := range names {
		drive[name] = &fstest.MapFile{}
	}
	return drive
}

func fullDrive() fstest.MapFS {
	return driveWith("mcp/model/x", "mcp/mk-pipelines/x", "mcp/pipeline-library/x")
}

func TestBranchesOfCfg01(t *testing.T) {
	const (
		both    = "/opt/jenkins_in_docker /opt/postgresql_in_docker"
		docker  = "docker: {swarm: {advertise_addr: 192.0.2.15}, client: {enabled: true}}\n"
		jenkins = "jenkins: {client: {enabled: true}}\n"
		maas    = "maas: {cluster: {enabled: true}, region: {enabled: true}}\n"
		host    = "postgresql: {server: {enabled: true}}\n"
		swarm   = "docker.swarm docker.client.images docker.client "
	)
	for _, c := range []struct{ markers, pillar, want string }{
		{"", "{}", ""},
		{both, docker + jenkins + maas + host, swarm + "jenkins.client postgresql.client maas.cluster maas.region"},
		{"", docker + jenkins + maas + host, "jenkins.client postgresql.server maas.cluster maas.region"},
		{"/opt/jenkins_in_docker", docker + maas + host, swarm + "postgresql.server maas.cluster maas.region"},
		{both, host, "postgresql.server"},
		{both, "maas: {region: {enabled: 'TRUE'}}\nnginx: {server: {enabled: true}}",
			"nginx.server postgresql.client maas.region"},
		{both, "docker: {swarm: {advertise_addr: null}, client: {enabled: ''}}", ""},
		{both, docker + "kubernetes: {master: {enabled: true}, pool: {images: []}}",
			"etcd.server.service kubernetes.master.kube-addons kubernetes kubernetes.master nginx.server"},
		{"", "kubernetes: {master: {enabled: true}, pool: {images: [a]}}\nopenldap: {client: {enabled: true}}\ngerrit: {client: {enabled: true}}",
			"etcd.server.service kubernetes.master.kube-addons kubernetes.pool.images kubernetes kubernetes.master nginx.server openldap.client gerrit.client"},
	} {
		var problems diag.List
		ask := func(_ string, args []string) (bool, error) {
			return slices.Contains(strings.Fields(c.markers), args[0]), nil
		}
		known := Known{Drive: fullDrive(), Pillar: yamlOf(t, c.pillar), Ask: ask}
		forecast := builtin(t, "cfg01").Forecast(known, &problems)
		var states []string
		for _, step := range forecast.Steps {
			if words := strings.Fields(step.Name); words[0] == "state" && step.Outcome != Skip {
				states = append(states, words[1])
			}
		}
		want := strings.TrimSpace("linux salt.master salt.minion.ca salt.minion salt reclass " + c.want)
		if got := strings.Join(states, " "); got != want || len(problems) > 0 {
			t.Errorf("%s\n%s\ngot  %s\nwant %s\n%v", c.markers, c.pillar, got, want, problems)
		}
	}
}

func TestForecastSaysWhy(t *testing.T) {
	pillar := "docker: {client: {enabled: false}}\nkubernetes: {master: {enabled: false}}\n" +
		"maas: {region: {enabled: true}}\ngerrit: {client: {enabled: '${x}'}}"
	for _, c := range []struct {
		known Known
		step  string
		want  Expected
	}{
		{Known{}, "state maas.region", Expected{Outcome: OnTheNode, Why: "depends on pillar maas:region:enabled"}},
		{Known{}, "gpg key", Expected{Outcome: Skip, Why: "`exists(drive ~ '/mcp/gpg/salt_master_pillar.asc')` is false"}},
		{Known{}, "clone mk-pipelines", Expected{Outcome: Skip, Why: "`PIPELINES_FROM_ISO` is true"}},
		{Known{Env: envOf(t, "PIPELINES_FROM_ISO=No")}, "clone mk-pipelines",
			Expected{Outcome: Run, Why: "`PIPELINES_FROM_ISO` is false"}},
		{Known{}, "start postgresql", Expected{Outcome: OnTheNode, Why: "depends on exists('/opt/postgresql_in_docker')"}},
		{Known{Pillar: yamlOf(t, pillar)}, "state maas.region", Expected{Outcome: Run, Why: "`maas_region` is true"}},
		{Known{Pillar: yamlOf(t, pillar), Partial: true}, "state maas.cluster",
			Expected{Outcome: OnTheNode, Why: "depends on pillar maas:cluster:enabled"}},
		{Known{Pillar: yamlOf(t, pillar), Partial: true}, "state docker.client",
			Expected{Outcome: Skip, Why: "`docker_client` is false"}},
	} {
		c.known.Drive = fullDrive()
		steps := builtin(t, "cfg01").Forecast(c.known, new(diag.List)).Steps
		got := steps[slices.IndexFunc(steps, func(e Expected) bool { return e.Name == c.step })]
		if got.Outcome != c.want.Outcome || got.Why != c.want.Why {
			t.Errorf("%s: got %+v, want %+v", c.step, got, c.want)
		}
	}
}

func TestForecastFindsWhatWouldStopTheBoot(t *testing.T) {
	for _, c := range []struct {
		env   string
		drive fstest.MapFS
		want  string
	}{
		{"", fullDrive(), ""},
		{"", driveWith("mcp/mk-pipelines/x", "mcp/pipeline-library/x"),
			"needs mcp/model, which is not on the drive [not-on-drive]\n  hint: give `model`"},
		{"", driveWith("mcp/model/x"), "needs mcp/pipeline-library"},
		{"PIPELINES_FROM_ISO=false", driveWith("mcp/model/x"), ""},
		{"CFG_BOOTSTRAP_DRIVE_URL=http://drive.test/a.iso", driveWith(), ""},
		{"\nPIPELINES_FROM_ISO=ture", fullDrive(), "error: PIPELINES_FROM_ISO must be true or false"},
		{"SALT_MASTER_DEPLOY_IP=192.0.2.15/24", fullDrive(), "must be an IP address"},
		{"SALT_MASTER_DEPLOY_IP=192.0.2.515", fullDrive(), "must be an IP address"},
		{"MCP_VERSIOM=1", fullDrive(), `did you mean "MCP_VERSION"?`},
		{"HTTP_PROXY=http://proxy.test\nOTHER=1", fullDrive(), ""},
		{"RECLASS_ROOT=srv/model", fullDrive(), "must be an absolute path"},
		{"MCP_SALT_REPO=http://mirror.test", fullDrive(), "each must read `deb"},
		{"MCP_SALT_REPO_KEY_SHA256=abc", fullDrive(), "64 hexadecimal digits"},
	} {
		var problems diag.List
		builtin(t, "cfg01").Forecast(Known{Env: envOf(t, c.env), Drive: c.drive}, &problems)
		if got := problems.Error(); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.env, got, c.want)
		}
	}
}

func TestDriveDefaults(t *testing.T) {
	p := builtin(t, "cfg01")
	env := envOf(t, "SALT_MASTER_DEPLOY_IP=192.0.2.9\nSALT_MASTER_MINION_ID=")
	p.SetDriveDefaults(env, "cfg01.lab.test", "192.0.2.15", new(diag.List))
	address, _ := env.Lookup("SALT_MASTER_DEPLOY_IP")
	node := p.Forecast(Known{Env: env}, new(diag.List)).ReclassNode
	if node != "cfg01.lab.test" || address.Value != "192.0.2.9" {
		t.Errorf("got %s at %s", node, address.Value)
	}
}

func TestMirrorNeedsNoDrive(t *testing.T) {
	var problems diag.List
	steps := builtin(t, "mirror").Forecast(Known{Drive: driveWith()}, &problems).Steps
	if len(problems) > 0 || steps[0].Outcome != Skip || steps[len(steps)-2].Outcome != OnTheNode ||
		steps[len(steps)-1].Name != DoneFlagStep {
		t.Errorf("got %+v, %v", steps, problems)
	}
}

func BenchmarkLoadAndForecast(b *testing.B) {
	for b.Loop() {
		builtin(b, "cfg01").Forecast(Known{Drive: fullDrive()}, new(diag.List))
	}
}
