package secret

import (
	"strconv"
	"strings"
	"testing"
)

// Values are built from pieces so that no scanner trips on this file.
func filler(n int) string { return strings.Repeat("q7Zx", n)[:n] }

var samples = map[string]string{
	"AWS access key":     "AK" + "IA" + strings.ToUpper(filler(16)),
	"AWS secret key":     "aws_secret_access" + "_key = " + filler(40),
	"GitHub token":       "gh" + "p_" + filler(36),
	"GitLab token":       "gl" + "pat-" + filler(20),
	"Anthropic key":      "sk-" + "ant-api03-" + filler(90),
	"OpenAI key":         "sk-" + "proj-" + filler(80),
	"Google API key":     "AI" + "za" + filler(35),
	"Slack token":        "xo" + "xb-1234567890-" + filler(24),
	"Slack webhook":      "hooks.slack" + ".com/services/T01/B02/" + filler(24),
	"Stripe key":         "sk_" + "live_" + filler(24),
	"npm token":          "np" + "m_" + filler(36),
	"PyPI token":         "py" + "pi-AgE" + filler(70),
	"Hugging Face token": "h" + "f_" + filler(34),
	"SendGrid key":       "S" + "G." + filler(22) + "." + filler(43),
	"Atlassian token":    "ATA" + "TT3" + filler(180),
}

const (
	begin = "-----BEGIN RSA PRIVATE" + " KEY-----"
	end   = "-----END RSA PRIVATE" + " KEY-----"
)

// surroundings is what may stand before and after a token.
var surroundings = [][2]string{
	{"", ""}, {`key = "`, `"`}, {`{"a":"x\n`, `\n"}`}, {"\x1b[31m", "\x1b[0m"}, {"+KEY_", " "},
}

func leaks(s string) bool { return strings.Contains(strings.ToLower(s), "q7zx") }

func TestEveryTokenIsFoundAndRedacted(t *testing.T) {
	for _, token := range tokens {
		value := samples[token.kind]
		for _, around := range surroundings {
			line := around[0] + value + around[1]
			if kind, found := Match(line); !found || kind != token.kind {
				t.Errorf("Match(%q) = %q, %v; want %q", line, kind, found, token.kind)
			}

			if _, found := Match(line + " # loopty:allow"); found {
				t.Errorf("%q is found on an allowed line", line)
			}

			got := Redact(line + "\n" + line + " " + line)
			if leaks(got) || !strings.HasPrefix(got, around[0]) || !strings.HasSuffix(got, redacted+around[1]) {
				t.Errorf("Redact of %q = %q", line, got)
			}
		}
	}
}

func TestOrdinaryLines(t *testing.T) {
	for _, line := range []string{
		"", "task-" + filler(60), "ASIA and EURASIA", "export ANTHROPIC_API_KEY=sk-ant-...", "npm_config_cache=/tmp",
		"-----BEGIN PUBLIC KEY-----", "-----BEGIN CERTIFICATE-----",
		"secret_access_key = os.environ['KEY']", "h1:" + filler(43) + "=",
	} {
		if kind, found := Match(line); found || Redact(line) != line {
			t.Errorf("%q: kind %q, redacted to %q", line, kind, Redact(line))
		}
	}

	for line, want := range map[string]bool{
		begin: true, `key := "` + begin + `\n" +`: true, `"` + begin + `",`: true,
		`pem.replace("` + begin + `", "")`: false, `strings.HasPrefix(s, "` + begin + `")`: false,
	} {
		if _, found := Match(line); found != want {
			t.Errorf("Match(%q) = %v", line, found)
		}
	}
}

func TestRedactPrivateKeys(t *testing.T) {
	body := strings.Repeat(filler(64)+"\n", 5) + filler(10) + "==\n"
	encryption := "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00112233445566778899AABBCCDDEEFF\n\n"

	for name, key := range map[string]string{
		"whole":             begin + "\n" + body + end,
		"no end":            begin + "\n" + body[:150],
		"cut in first line": begin + "\n" + body[:20],
		"no beginning":      body[48:] + end,
		"encrypted, no end": begin + encryption + body[:150],
		"two":               begin + "\n" + body + end + "\n" + begin + "\n" + body[:150],
	} {
		inDiff := strings.ReplaceAll(key, "\n", "\n+")
		withCRLF := strings.ReplaceAll(key, "\n", "\r\n")
		for _, form := range []string{key, inDiff, withCRLF, strconv.Quote(key), strconv.Quote(strconv.Quote(key))} {
			got := Redact("before: " + form + " (after)")
			if leaks(got) || !strings.HasPrefix(got, "before: ") || !strings.HasSuffix(got, " (after)") {
				t.Errorf("%s: %q became %q", name, form, got)
			}
		}
	}
}

func TestRedactAKeyLineByLine(t *testing.T) {
	for _, line := range []string{filler(64), "+" + filler(70), filler(14) + "=="} {
		if leaks(Redact(line)) {
			t.Errorf("%q survived", line)
		}
	}
	if sum := strings.Repeat("0f", 32); Redact(sum) != sum {
		t.Error("a checksum was taken for a key")
	}
}

func TestIsEnvFile(t *testing.T) {
	for file, want := range map[string]bool{
		".env": true, "api/.env.local": true, ".env.production": true,
		".env.example": false, ".env.local.sample": false, ".env.template": false,
		".envrc": false, "env.go": false, ".env/bin/python": false,
	} {
		if IsEnvFile(file) != want {
			t.Errorf("IsEnvFile(%q) = %v", file, !want)
		}
	}
}

func FuzzRedact(f *testing.F) {
	f.Add("token: ", begin)
	f.Fuzz(func(t *testing.T, before, after string) {
		value := samples["GitHub token"]
		if got := Redact(before + " " + value + " " + after); strings.Contains(got, value) && !leaks(before+after) {
			t.Errorf("the token survived in %q", got)
		}
	})
}

func TestExamplesAndPlaceholdersPass(t *testing.T) {
	for _, example := range []string{
		"AKIAIOSFODNN7EXAMPLE",
		"aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
		"gho_16C7e42F292c6912E7710c838347Ae178B4a",
		"hooks.slack.com/services/T00000000/B00000000/" + strings.Repeat("X", 24),
		"ghp_" + strings.Repeat("x", 36),
		"sk-ant-api03-" + strings.Repeat("X", 40),
		"AKIA" + strings.Repeat("0", 16),
	} {
		if kind, found := Match(example); found {
			t.Errorf("%q was taken for a %s", example, kind)
		}

		for kind, value := range samples {
			if _, found := Match(example + " " + value); !found {
				t.Errorf("%q hides a %s on its line", example, kind)
			}
		}
	}

	if _, found := Match(samples["GitHub token"] + strings.Repeat("x", 500)); !found {
		t.Error("padding made a placeholder of a token")
	}
}

func TestANewBodyUnderAnOldHeader(t *testing.T) {
	old := strings.Repeat("Ab3d", 16)
	fresh := filler(64)
	isNew := func(line string) bool { return strings.Contains(line, fresh) }

	for name, c := range map[string]struct {
		lines []string
		want  int // the line of the only hit, or 0
	}{
		"plain":          {[]string{begin, old, fresh, fresh, end}, 3},
		"encrypted":      {[]string{begin, "Proc-Type: 4,ENCRYPTED", "", fresh, end}, 4},
		"in code":        {[]string{`key := "` + begin + `\n" +`, `	"` + fresh + `\n" +`, `"` + end + `"`}, 2},
		"in YAML":        {[]string{"key: |\r", "  " + begin + "\r", "  " + fresh + "\r"}, 3},
		"allowed header": {[]string{begin + " # loopty:allow", fresh, end}, 0},
		"certificate":    {[]string{begin, old, end, "-----BEGIN CERTIFICATE-----", fresh}, 0},
	} {
		hits := inFile(strings.Join(c.lines, "\n"), isNew)
		if len(hits) != min(c.want, 1) || len(hits) == 1 && hits[0].Line != c.want {
			t.Errorf("%s: got %v, want line %d", name, hits, c.want)
		}
	}
}
