// Package spmd holds tests that every process of a native job runs together.
// Package nativedev's tests build them and start them with each library's launcher.
package spmd
