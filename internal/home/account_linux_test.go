package home

import "testing"

func TestHomeIn(t *testing.T) {
	const accounts = "#old:x:7:7::/old:/bin/sh\n\nshort:x:7\nann:x:70:7::/ann:/bin/sh\njo:x:7:1:Jo, O'Neil:/home/j o:\ntwin:x:7:1::/twin:/bin/sh"
	for uid, want := range map[string]string{"7": "/home/j o", "70": "/ann", "1": ""} {
		if got := homeIn(accounts, uid); got != want {
			t.Errorf("uid %s: got %q, want %q", uid, got, want)
		}
	}
}

func TestTheDirectoryAgreesWithTheFile(t *testing.T) {
	if got, want := homeIn(askDirectory("0"), "0"), accountHome("0"); got != want || got == "" {
		t.Errorf("got %q, want %q", got, want)
	}
}
