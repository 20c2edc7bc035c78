package sample

import "math"

// logShares divides a budget of events between keys by the logarithm of their
// counts, and returns the rate of each. What a key does not need passes to those
// after it.
func logShares(counts []float64, budget float64) []int64 {
	var logSum, spare float64
	for _, count := range counts {
		logSum += math.Log10(count)
	}
	rates := make([]int64, len(counts))
	for i, count := range counts {
		allowance := 1.0
		if logSum > 0 {
			allowance = max(1, math.Log10(count)/logSum*budget)
		}
		extra := spare / float64(len(counts)-i)
		allowance += extra
		// The margin keeps rounding from turning an exact 20 into 21.
		rate := max(1, math.Ceil(count/allowance-1e-9))
		spare += allowance - count/rate - extra
		rates[i] = int64(rate)
	}
	return rates
}
