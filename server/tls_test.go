package server_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"

	pb "github.com/tidyscale/tidyscale/proto/externalgrpc"
	"github.com/tidyscale/tidyscale/server"
	"github.com/tidyscale/tidyscale/test/pki"
)

func files(i pki.Identity) server.TLS { return server.TLS{Cert: i.Cert, Key: i.Key, ClientCA: i.CA} }

// callAs makes one call on a new connection.
func callAs(t *testing.T, r *running, client pki.Identity) error {
	t.Helper()
	_, err := pb.NewCloudProviderClient(dial(t, r.address, credentials.NewTLS(client.ClientConfig(t)))).Refresh(t.Context(), &pb.RefreshRequest{})
	return err
}

func overwrite(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyClientsOfTheCAGetThrough(t *testing.T) {
	ca := pki.NewAuthority(t)
	r := start(t, canned{}, server.Config{TLS: files(ca.Issue(t))})
	stranger := pki.NewAuthority(t).Issue(t)
	stranger.CA = ca.File

	wantCode(t, callAs(t, r, ca.Issue(t)), codes.OK, "")
	wantCode(t, callAs(t, r, stranger), codes.Unavailable, "")
	wantCode(t, callAs(t, r, pki.Identity{CA: ca.File}), codes.Unavailable, "")
	_, err := r.Refresh(t.Context(), &pb.RefreshRequest{})
	wantCode(t, err, codes.Unavailable, "")

	r.stop()
	for _, reason := range []string{"unknown authority", "didn't provide a certificate"} {
		if !strings.Contains(r.log.String(), reason) {
			t.Errorf("the log lacks %q:\n%s", reason, r.log)
		}
	}
}

func TestRotatedFilesTakeEffectWithoutARestart(t *testing.T) {
	old, next := pki.NewAuthority(t), pki.NewAuthority(t)
	served, rotated := old.Issue(t), next.Issue(t)
	oldClient, nextClient := old.Issue(t), next.Issue(t)
	oldClient.CA = old.File + ".copy"
	overwrite(t, oldClient.CA, must(os.ReadFile(old.File))(t))
	r := start(t, canned{}, server.Config{TLS: files(served)})

	overwrite(t, served.Cert, must(os.ReadFile(rotated.Cert))(t))
	wantCode(t, callAs(t, r, oldClient), codes.OK, "")
	if !strings.Contains(r.log.String(), "Keeping the previous") {
		t.Errorf("half a rotation was not logged:\n%s", r.log)
	}

	overwrite(t, served.Key, must(os.ReadFile(rotated.Key))(t))
	overwrite(t, served.CA, must(os.ReadFile(rotated.CA))(t))
	wantCode(t, callAs(t, r, nextClient), codes.OK, "")
	oldClient.CA = next.File
	wantCode(t, callAs(t, r, oldClient), codes.Unavailable, "")
}

func TestPEMFilesSavedOnWindowsWork(t *testing.T) {
	ca := pki.NewAuthority(t)
	served, client := ca.Issue(t), ca.Issue(t)
	served.CA += ".copy"
	overwrite(t, served.CA, must(os.ReadFile(ca.File))(t))
	for _, path := range []string{served.Cert, served.Key, served.CA} {
		overwrite(t, path, append([]byte("\ufeff"), bytes.ReplaceAll(must(os.ReadFile(path))(t), []byte("\n"), []byte("\r\n"))...))
	}
	wantCode(t, callAs(t, start(t, canned{}, server.Config{TLS: files(served)}), client), codes.OK, "")
}

func TestBadTLSFilesStopTheStart(t *testing.T) {
	ca := pki.NewAuthority(t)
	good, other := ca.Issue(t), ca.Issue(t)
	for want, given := range map[string]server.TLS{
		"all three":                {Cert: good.Cert, Key: good.Key},
		"no such file":             {Cert: good.Cert, Key: good.Key + ".missing", ClientCA: good.CA},
		"does not match":           {Cert: good.Cert, Key: other.Key, ClientCA: good.CA},
		"holds no PEM certificate": {Cert: good.Cert, Key: good.Key, ClientCA: good.Key},
	} {
		if _, err := server.Listen(canned{}, server.Config{Address: "127.0.0.1:0", TLS: given}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
