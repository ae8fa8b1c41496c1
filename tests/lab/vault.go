package lab

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
)

// startVault serves a Vault transit engine that hands a stack's data key back as it came. Secrets
// are still encrypted under that key, and no run pays for stretching a passphrase.
func startVault() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in struct{ Plaintext, Ciphertext string }
		if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		// It fails only when the client has gone.
		_ = json.NewEncoder(w).Encode(Map{"data": Map{"ciphertext": in.Plaintext, "plaintext": in.Ciphertext}})
	}))
}
