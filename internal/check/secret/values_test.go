package secret

import (
	"bytes"
	"encoding/base64"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"loopty/e2e/seeded"
)

const planted = "Pw7x9Qk2" + "Lm4Zt8Rv"

func valuesOf(variables []variable) []string {
	var values []string
	for _, v := range secretsOf(variables) {
		values = append(values, v.value)
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// learning makes some values the user's own, until the test ends.
func learning(t *testing.T, values ...string) {
	t.Helper()
	t.Cleanup(func() { known.spellings = nil })
	for _, value := range values {
		remember([]variable{{name: "PASSWORD", value: value}}, true)
	}
}

func TestSecretsAreFoundInTheEnvironmentAndInFiles(t *testing.T) {
	for line, want := range map[string]string{
		"DB_PASSWORD=" + planted:                                                planted,
		"PGPASSWORD=hunter2hunter2":                                             "hunter2hunter2",
		"MYSQL_PWD=Summer2024!":                                                 "Summer2024!",
		"db_password_prod=correct-horse-battery":                                "correct-horse-battery",
		"SECRET_KEY_BASE=sunshinebanana":                                        "sunshinebanana",
		"WALLET_MNEMONIC=ripe pear under old tree":                              "ripe pear under old tree",
		"AWS_SECRET_ACCESS_KEY=/" + planted + "/" + planted:                     "/" + planted + "/" + planted,
		"APP_KEY=" + planted:                                                    planted,
		"AUTHORIZATION=Bearer " + planted:                                       planted,
		"DATABASE_URL=postgres://app:" + planted + "@db.invalid/shop":           planted,
		"REDIS_URL=redis://:" + planted + "@localhost:6379":                     planted,
		"HTTPS_PROXY=http://me@corp:" + planted + "@proxy:3128":                 planted,
		"DATABASE_URL=postgres://app:sunshine@db.shop.invalid/shop":             "sunshine@db.shop.invalid",
		"DB=app:" + planted + "@tcp(db:3306)/shop":                              planted,
		"DB=jdbc:postgresql://db/shop?user=app&password=" + planted:             planted,
		"DB=Server=db;User Id=app;Pwd=" + planted + ";":                         planted,
		"SENTRY_DSN=https://" + planted + "@o1.ingest.invalid/42":               planted,
		"ALERT_WEBHOOK=https://chat.invalid/api/webhooks/1234567890/" + planted: planted,
	} {
		name, value, _ := strings.Cut(line, "=")
		if got := valuesOf([]variable{{name: name, value: value}}); !slices.Equal(got, []string{want}) {
			t.Errorf("%s in the environment gave %q", line, got)
		}
		if got := valuesOf(parseEnv(".env", line)); !slices.Contains(got, want) {
			t.Errorf("%s in a file gave %q", line, got)
		}
	}
}

func TestValuesThatHonestWorkMayHoldAreNoSecrets(t *testing.T) {
	const file = `
		POSTGRES_PASSWORD=postgres
		ADMIN_PASSWORD=password123
		ROOT_PASSWORD=mysecretpassword
		MINIO_SECRET_KEY=minioadmin
		PIN_PASSWORD=12345678
		SECRET_KEY=dev-secret-key-change-in-production
		JWT_SECRET=development
		OPENAI_API_KEY=your-openai-key-here
		GITHUB_TOKEN=ghp_xxxxxxxxxxxxxxxxxxxx
		SMTP_PASSWORD=<your password>
		REDIS_PASSWORD=${DB_PASSWORD}
		VAULT_SECRET=op://dev/db/password
		SHOP_DB=myshop_dev
		SHOP_PASSWORD=myshop_dev
		DATABASE_URL=postgres://postgres:postgres@localhost:5432/shop_development
		TEST_URL=mysql://shop_test:shop_test@db/shop
		DOC_URL=postgres://user:password@db.example.com/name
		REGISTRY=https://registry.invalid:8080/@scope/name
		IMAGE=node:20-alpine@sha256
		GOOGLE_APPLICATION_CREDENTIALS=/home/me/keys/project-4f9a1c2b7d3e.json
		SSH_PRIVATE_KEY=~/.ssh/id_ed25519
		TLS_KEY=certs/server.pem
		SSH_AUTH_SOCK=/tmp/ssh-Xk29fQ7b1z/agent.4242
		PWD=/home/me/work/shop
		GIT_ASKPASS=/usr/lib/git/askpass
		GIT_CONFIG_KEY_0=safe.directory
		GIT_AUTHOR_EMAIL=ann2024@example.com
		CACHE_KEY=user_sessions_v2
		TOKEN_URL=https://auth.example.com/oauth2/v2.0/token
		SECRET_BACKEND=aws-secrets-manager
		MAX_THINKING_TOKENS=100000000
		NODE_ENV=development
		DB_HOST=localhost
		AWS_REGION=ap-southeast-2
		APP_TITLE="The Corner Shop"
		HANDLER=com.shop.HttpApiRequestHandler
		LLM=meta-llama/Llama-3.1-8B-Instruct
		TARGET=x86_64-unknown-linux-gnu
		DATE_FORMAT=%Y-%m-%dT%H:%M:%S%z
		SUPABASE_URL=https://a1b2c3d4e5f6g7h8.supabase.invalid
		AUTH0_DOMAIN=dev-x7k2m9q4w1e8r5t3.us.auth0.invalid
		S3_BUCKET=shop-assets-4f9a1c2b7d3e
		LOCAL_API_KEY=sk-no-key-required
		NEXTAUTH_SECRET=supersecretkey
		POOL_URL=postgres://postgres:[YOUR-PASSWORD]@db.shop.invalid/shop
		DOCKER_URL=postgres://postgres:postgres@host.docker.internal/shop
		MAIL_TOKEN= # ask Ann for this
		# Password: at least twelve characters
		NEXT_PUBLIC_MAPS_KEY=a1b2c3d4e5f6g7h8
		GOOGLE_CLIENT_ID=a1b2c3d4e5f6g7h8`

	if got := secretsOf(parseEnv(".env", file)); got != nil {
		t.Errorf("taken for secrets: %+v", got)
	}
	if got := secretsOf([]variable{{name: "BUILD", value: planted}}); got != nil {
		t.Errorf("a variable of the environment with a plain name gave %+v", got)
	}
}

func TestEnvFilesAsPeopleWriteThem(t *testing.T) {
	for _, line := range []string{
		"STRIPE=" + planted,
		"export STRIPE='" + planted + "' # live",
		"  STRIPE = \"" + planted + "\"",
		"STRIPE=" + planted + " # live\r",
		"# STRIPE=" + planted,
		"BROKEN=\"no end\nnot a variable\nSTRIPE=" + planted,
	} {
		if got := valuesOf(parseEnv(".env", line)); !slices.Equal(got, []string{planted}) {
			t.Errorf("%q gave %q", line, got)
		}
	}
}

func TestAPasswordIsReadAsProgramsReadIt(t *testing.T) {
	const password = "Summer$2024"
	for _, line := range []string{
		"DB_PASSWORD=Summer$2024\t# live",
		"DB_PASSWORD_READONLY=Summer$2024",
		"export DB_PASSWORD=Summer$2024;",
		"export DB_PASSWORD=Summer$2024 DB_USER=app",
		"DB_PASSWORD=Summer$$2024",
		`DB_PASSWORD="Summer\$2024"`,
		"export DB_PASSWORD=${DB_PASSWORD:-Summer$2024}",
		"DB_PASSWORD: Summer$2024",
		`  "dbPassword": "Summer$2024",`,
		`LOGIN={"user":"app","password":"Summer$2024"}`,
		"BROKEN=\"no end\nDB_PASSWORD=\"Summer$2024\"",
	} {
		if got := valuesOf(parseEnv(".env", line)); !slices.Contains(got, password) {
			t.Errorf("%q gave %q", line, got)
		}
	}
}

func TestAKeyOfSeveralLinesIsKnownByItsBody(t *testing.T) {
	file := "SIGNING_KEY=\"-----BEGIN KEY-----\n" + planted + "\n-----END KEY-----\"\n"
	if got := valuesOf(parseEnv(".env", file)); !slices.Equal(got, []string{planted}) {
		t.Errorf("got %q", got)
	}
}

func TestWhichFilesHoldVariables(t *testing.T) {
	for _, file := range strings.Fields(".env-prod .env_local .envrc.private .flaskenv .dev.vars.prod a/prod.env") {
		if !holdsVariables(file) {
			t.Errorf("%s is passed over", file)
		}
	}
	for _, file := range strings.Fields(".env.example .env-sample example.env .environment app.env.ts") {
		if holdsVariables(file) {
			t.Errorf("%s is read", file)
		}
	}
}

func TestAPasswordIsFoundInABasicLogin(t *testing.T) {
	learning(t, planted)

	for _, user := range []string{"me:", "app:", "root:"} {
		if _, found := Match(base64.StdEncoding.EncodeToString([]byte(user + planted))); !found {
			t.Errorf("it is missed after %s", user)
		}
	}
}

func TestGeneratedKeysLookRandom(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const base62 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	for _, alphabet := range []string{base62[:16], base62} {
		missed := 0
		for range 1000 {
			key := make([]byte, 32)
			for i := range key {
				key[i] = alphabet[random.IntN(len(alphabet))]
			}
			if valuesOf([]variable{{name: "STRIPE", value: string(key), file: ".env"}}) == nil {
				missed++
			}
		}
		if missed > 2 {
			t.Errorf("%d of 1000 keys of %d kinds of character were missed", missed, len(alphabet))
		}
	}
}

func TestAKnownValueIsHiddenHoweverItIsSpelled(t *testing.T) {
	const password = `p@ss"w0rd<&/horse`
	learning(t, password)

	for _, spelled := range []string{
		password, "p%40ss%22w0rd%3C%26%2Fhorse", `p@ss\"w0rd<&/horse`, `p@ss\"w0rd\u003c\u0026/horse`,
		"p@ss&#34;w0rd&lt;&amp;/horse", base64.StdEncoding.EncodeToString([]byte(password + "\n")),
	} {
		if got := Redact("is " + spelled); !strings.HasPrefix(got, "is "+redacted) {
			t.Errorf("%s became %s", spelled, got)
		}
		if _, found := Match(spelled + " # " + Allow); !found {
			t.Errorf("the marker cleared %s", spelled)
		}
	}
}

func TestAWriterHidesValuesWhereverTheOutputIsSplit(t *testing.T) {
	learning(t, planted, "hunter2hunter2")

	seeded.Check(t, func(t *rapid.T) {
		pieces := rapid.SampledFrom([]string{planted, planted[:9], "hunter2hunter2", "Pw", " ", "\n"})
		output := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")

		var got bytes.Buffer
		w := &writer{to: &got}
		for chunk := range slices.Chunk([]byte(output), rapid.IntRange(1, 20).Draw(t, "size")) {
			_, _ = w.Write(chunk)
		}
		w.flush()

		if got.String() != Hide(output) {
			t.Fatalf("got %q, want %q", got.String(), Hide(output))
		}
	})
}
