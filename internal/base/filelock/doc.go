// Package filelock keeps two processes from using one file. A lock ends when its file is closed, or its process dies.
package filelock
