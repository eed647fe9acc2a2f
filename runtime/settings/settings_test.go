package settings

import (
	"flag"
	"reflect"
	"testing"
)

func TestAVariableSetsWhatItsFlagDoes(t *testing.T) {
	for _, r := range new(Settings).table() {
		if r.flag == "" || r.variable == "" {
			continue
		}
		t.Run(r.variable, func(t *testing.T) {
			changes := false
			for _, text := range []string{"0", "1"} {
				byFlag, byVariable := Defaults(), Defaults()
				flags := flag.NewFlagSet("", flag.ContinueOnError)
				byFlag.Declare(flags)
				t.Setenv(r.variable, text)
				if err1, err2 := flags.Set(r.flag, text), byVariable.ReadVariables(r.variable); (err1 == nil) != (err2 == nil) || !reflect.DeepEqual(byFlag, byVariable) {
					t.Errorf("%s gives %+v and %v as a flag, and %+v and %v as a variable", text, byFlag, err1, byVariable, err2)
				}
				changes = changes || !reflect.DeepEqual(byFlag, Defaults())
			}
			if !changes {
				t.Error("it sets nothing")
			}
		})
	}
}

func TestMessagesUseTheUsersNames(t *testing.T) {
	for source, want := range map[Source]string{
		FromFlags:     " (-heartbeat sets the limit) (MPJ_JOIN_TIMEOUT sets the limit)",
		FromVariables: " (MPJ_HEARTBEAT sets the limit) (MPJ_JOIN_TIMEOUT sets the limit)",
		FromConfig:    " (Config.Heartbeat sets the limit)",
	} {
		if got := source.Hint("-heartbeat") + source.Hint("MPJ_JOIN_TIMEOUT"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzNetwork(f *testing.F) {
	f.Add("eth0, 10.1.0.0/16,::1", "40000-40099")
	f.Add("10.0.0.0/99", "9-1")
	f.Fuzz(func(t *testing.T, iface, ports string) {
		if n := (&Job{Iface: iface, Ports: ports}).Network(false); n.MinPort > n.MaxPort || n.MaxPort > 65535 || n.MinPort == 0 && n.MaxPort != 0 {
			t.Errorf("%q gave the ports %d to %d", ports, n.MinPort, n.MaxPort)
		}
	})
}
