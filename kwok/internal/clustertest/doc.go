// Package clustertest tests the fake cloud's two programs on one embedded cluster. It holds only tests.
package clustertest
