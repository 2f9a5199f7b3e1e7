package home

import "os/user"

// accountHome asks the directory service, which os/user reaches without cgo here.
func accountHome(uid string) string {
	account, err := user.LookupId(uid)
	if err != nil {
		return ""
	}
	return account.HomeDir
}
