module github.com/mpjgo/mpj/examples/gonum

go 1.26.0

require (
	github.com/mpjgo/mpj v0.0.0
	gonum.org/v1/gonum v0.17.0
)

require (
	github.com/google/pprof v0.0.0-20261118010117-084b33a85f63 // indirect
	github.com/google/uuid v1.6.0 // indirect
	github.com/hashicorp/yamux v0.1.2 // indirect
	golang.org/x/mod v0.43.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.44.0 // indirect
)

replace github.com/mpjgo/mpj => ../..
