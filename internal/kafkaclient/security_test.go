package kafkaclient

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestJAASIsReadAsKafkaReadsIt(t *testing.T) {
	const module = "org.apache.kafka.common.security.plain.PlainLoginModule"
	for text, want := range map[string]map[string]string{
		module + ` required;`: {},
		module + ` required username="a" password="b; c=\"d\\";`:    {"username": "a", "password": `b; c="d\`},
		module + " REQUIRED\r\n\tusername = 'a\"'\n password=b ;\n": {"username": `a"`, "password": "b"},
		module + ` required password="";`:                           {"password": ""},

		module + ` username="a";`:                                  nil,
		module + ` required password="s3cret;`:                     nil,
		module + ` required password="s3"cret";`:                   nil,
		module + ` required password="s3cret"; other.M required ;`: nil,
	} {
		got, err := ParseJAAS(text)
		if (err != nil) != (want == nil) || !maps.Equal(got.Options, want) || err == nil && got.Module != "PlainLoginModule" {
			t.Errorf("%s: %v, %v", text, got, err)
		}
	}
}

func entry(text string) JAAS {
	parsed, _ := ParseJAAS(text)
	return parsed
}

func TestALoginThatCannotWorkIsRefusedWithItsFix(t *testing.T) {
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "")
	for fix, security := range map[string]Security{
		"source.sasl.mechanism=SCRAM-SHA-256": {JAAS: entry(`ScramLoginModule required username=a password=s3cret;`)},
		"does not have this login module":     {JAAS: entry(`Krb5LoginModule required;`)},
		"token.endpoint.url=https":            {Mechanism: OAuth},
		"client's id and secret":              {User: "a", Password: "s3cret", Token: TokenSource{Endpoint: "https://localhost/token"}},
		"a client's id":                       {Token: TokenSource{ClientID: "a", ClientSecret: "s3cret"}, JAAS: entry(`OAuthBearerLoginModule required oauth.token.endpoint.uri="https://localhost";`)},
		"https.ca.location":                   {Mechanism: OAuth, JAAS: entry(`OAuthBearerLoginModule required ssl.truststore.password=s3cret;`)},
		"has awsRoleAccessKeyId":              {Mechanism: MSKIAM, JAAS: entry(`IAMLoginModule required awsRoleAccessKeyId=s3cret;`)},
		"not a region":                        {Mechanism: MSKIAM, JAAS: entry(`IAMLoginModule required awsStsRegion="a/b";`)},
		"set AWS_REGION":                      {Mechanism: OAuth, Amazon: true},
	} {
		_, err := New(Config{End: Source, Brokers: []string{"localhost:9092"}, Security: security})
		if err == nil || !strings.Contains(err.Error(), fix) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("want %q, got %v", fix, err)
		}
	}
}

// The signature is that of aws-sdk-go-v2's signer, at the time at which a bubble's clock begins.
func TestMSKGetsAmazonsSignature(t *testing.T) {
	for name, value := range map[string]string{"ACCESS_KEY_ID": "test-id", "SECRET_ACCESS_KEY": "test-secret", "SESSION_TOKEN": "a/b+c=", "EC2_METADATA_DISABLED": "true"} {
		t.Setenv("AWS_"+name, value)
	}
	synctest.Test(t, func(t *testing.T) {
		const broker = "b-1.shop.abc.c2.kafka.eu-west-1.amazonaws.com:9098"
		mechanism, err := (&login{mechanism: MSKIAM, timeout: time.Minute}).choose(Security{}, []string{broker})
		if err != nil {
			t.Fatal(err)
		}
		_, message, err := mechanism.Authenticate(t.Context(), broker)
		var sent map[string]string
		if err != nil || json.Unmarshal(message, &sent) != nil || sent["x-amz-signature"] != "a0102a3e0f839df36356183ab8bfda056b62a4a03e8ab1a0538eb6066b0d3685" {
			t.Errorf("%s, %v", message, err)
		}
	})
}

func TestATokenIsKeptOnlyWhileItIsKnownToBeGood(t *testing.T) {
	var calls atomic.Int64
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%d","expires_in":%s}`, calls.Add(1), r.FormValue("scope"))
	}))
	defer endpoint.Close()
	var cache tokenCache
	expect := func(lifetime, clientSecret, want string) {
		t.Helper()
		if got, err := cache.get(t.Context(), TokenSource{Endpoint: endpoint.URL, ClientID: "a", ClientSecret: clientSecret, Scope: lifetime}, ""); got != want {
			t.Errorf("want token %s, got %q, %v", want, got, err)
		}
	}
	expect("3600", "old", "1")
	expect("3600", "old", "1")
	if left := time.Until(cache.renewAt); left > 31*time.Minute {
		t.Errorf("a token of an hour is kept for %s", left)
	}
	expect("3600", "new", "2")
	cache.forget()
	expect("3600", "new", "3")
	expect("null", "new", "4")
	expect("null", "new", "5")
}
