//go:build !linux

package model

import "syscall"

func setLowWater(syscall.Conn, int) {}
