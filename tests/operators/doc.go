// Package operators rolls the pods of real operators, which run unchanged against the lab's API server.
// `make operators` builds them and runs it. Without the flag -operators every test is skipped.
package operators
