// Package test has only tests, of the project as a whole: that the manual
// is true, that imports point down, and that the module installs and releases.
package test
