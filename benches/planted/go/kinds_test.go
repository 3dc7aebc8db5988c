package kinds

import "testing"

func repeat(b *testing.B, kind func()) {
	for b.Loop() {
		kind()
	}
}

func BenchmarkSteady(b *testing.B)     { repeat(b, steady) }
func BenchmarkStall(b *testing.B)      { repeat(b, stall) }
func BenchmarkLate(b *testing.B)       { repeat(b, late) }
func BenchmarkSleep(b *testing.B)      { repeat(b, sleep) }
func BenchmarkIo(b *testing.B)         { repeat(b, io) }
func BenchmarkLock(b *testing.B)       { repeat(b, lock) }
func BenchmarkParallel(b *testing.B)   { repeat(b, parallel) }
func BenchmarkGarbage(b *testing.B)    { repeat(b, garbage) }
func BenchmarkGrowth(b *testing.B)     { repeat(b, growth) }
func BenchmarkSubprocess(b *testing.B) { repeat(b, subprocess) }
