package definition

import (
	"strings"
	"testing"
)

func TestRenewTakesNewSecretsAndNoNewPlaces(t *testing.T) {
	const url, option = "postgres://${env:A}", "sasl.password=${env:A}"
	for _, c := range []struct{ written, first, then, want string }{
		{"postgres://u:${env:A}@h/d", "old", "n/w", "postgres://u:n%2Fw@h/d"},
		{"postgres://u@h/d?sslpassword=${env:A}", "old", "new", "postgres://u@h/d?sslpassword=new"},
		{url, "u:old@h/d", "v:new@h/d", "postgres://v:new@h/d"},
		{url, "u:old@h/d", "u:new@other/d", "postgres://u:old@h/d"},
		{url, "u:old@h/d", "u:@h/d", "postgres://u:old@h/d"},
		{url, "u:old@h/d?sslkey=a", "u:new@h/d?sslkey=b", "postgres://u:old@h/d?sslkey=a"},
		{option, "old", "new", "sasl.password=new"},
		{option, "old", "", "is now empty"},
		{"source.sasl.username=${env:A}", "old", "new", "source.sasl.username=new"},
		{"dead-letter=kafka://u:${env:A}@h", "old", "new", "dead-letter=kafka://u:new@h"},
		{"ssl.keystore.location=${env:A}", "old", "new", "ssl.keystore.location=old"},
		{"nats.credentials=${env:A}", "old", "new", "nats.credentials=old"},
		{"sasl.oauthbearer.token.endpoint.url=${env:A}", "file:old", "file:new", "sasl.oauthbearer.token.endpoint.url=file:old"},
		{"sasl.mechanism=${env:A}", "PLAIN", "AWS_MSK_IAM", "sasl.mechanism=PLAIN"},
	} {
		f := Feed{With: []string{c.written}}
		if strings.HasPrefix(c.written, "postgres:") {
			f = Feed{From: c.written}
		}
		t.Setenv("A", c.first)
		resolved, err := f.Resolve(Local)
		if err != nil {
			t.Fatal(err)
		}
		t.Setenv("A", c.then)
		now, err := f.Renew(resolved, Local)
		if got := now.From + strings.Join(now.With, ""); err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}

func TestWhatUsesTheMachinesIdentityOrItsFilesIsKnown(t *testing.T) {
	for pair, want := range map[string]bool{
		"source.sasl.mechanism=aws_msk_iam": true, "from=mysql://u@h?ssl-mode=REQUIRED&auth=aws-%69am": true, "sasl.mechanism=PLAIN": false, "sasl.username=william": false,
		"dead-letter.sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler": true,
	} {
		if key, value, _ := CutOption(pair); UsesAWSIdentity(key, value) != want {
			t.Errorf("%s: want %t", pair, want)
		}
	}
	f := Feed{From: "mysql://u@h?ssl-keystore=/a&ssl-truststore=/a&ssl-keystore-password=x", With: []string{
		"sasl.oauthbearer.token.endpoint.url=file:///a", "source.sasl.oauthbearer.token.endpoint.url=https://h/token", "https.ca.location=/a", "ssl.keystore.location=/a", "nats.credentials=/a",
	}}
	var paths string
	for _, local := range f.LocalPaths() {
		paths += local.Path
	}
	if paths != strings.Repeat("/a", 6) {
		t.Errorf("got %v", f.LocalPaths())
	}
}
