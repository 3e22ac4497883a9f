//go:build !linux

package plain

import "os"

func createNameless(*os.File) (file *os.File, giveName func(string) error) { return nil, nil }
