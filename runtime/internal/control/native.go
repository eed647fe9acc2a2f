package control

import (
	"encoding/base64"
	"encoding/json"
	"fmt"

	"github.com/mpjgo/mpj/internal/observe/trace"
	"github.com/mpjgo/mpj/runtime/settings"
)

// EnvNative holds the NativeJob of processes that mpjrun starts through an MPI library's launcher.
const EnvNative = "MPJ_NATIVE_JOB"

// EnvReceipt names a folder that such a process creates to show that it left its job in order.
const EnvReceipt = "MPJ_NATIVE_RECEIPT"

// A NativeJob is what mpjrun tells those processes, having no link to them.
type NativeJob struct {
	settings.Job
	Recording *trace.Settings `json:"recording,omitempty"`
	Processes int             `json:"processes"`
	// Starts is left out if each process has one rank.
	Starts []int `json:"starts,omitempty"`
}

// Encode returns j in characters that no launcher or shell rewrites.
func (j *NativeJob) Encode() string {
	text, _ := json.Marshal(j) // it holds only numbers, strings and booleans
	return base64.RawURLEncoding.EncodeToString(text)
}

// DecodeNativeJob undoes Encode.
func DecodeNativeJob(text string) (*NativeJob, error) {
	var j NativeJob
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(data, &j) != nil || j.Processes < 1 ||
		j.Starts != nil && (!ValidStarts(j.Starts) || len(j.Starts) != j.Processes+1) {
		return nil, fmt.Errorf("%s was not set by mpjrun: unset it", EnvNative)
	}
	return &j, nil
}
