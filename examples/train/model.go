package main

import (
	"math"
	"math/rand/v2"
)

const (
	features     = 16
	batchSize    = 256
	testSize     = 2000
	learningRate = 0.5
)

type vector [features]float64

// A model is a logistic regression. A step makes a new one, so one that fails changes nothing.
type model struct {
	Step    int
	Weights vector
}

// sample stands for a data set that every rank can read. The label, 0 or 1, says on which side of a plane x lies.
func sample(batch, index int) (x vector, label float64) {
	random, side := rand.New(rand.NewPCG(uint64(batch), uint64(index))), 0.0
	for i := range x {
		x[i] = random.NormFloat64()
		side += x[i] * math.Cos(float64(i))
	}
	if side > 0 {
		label = 1
	}
	return x, label
}

// predict returns the probability that the label of x is 1.
func (m model) predict(x vector) float64 {
	var score float64
	for i, w := range m.Weights {
		score += w * x[i]
	}
	return 1 / (1 + math.Exp(-score))
}

// gradient sums that of the loss over one rank's share of the next batch.
func (m model) gradient(rank, ranks int) (sum vector) {
	for index := rank; index < batchSize; index += ranks {
		x, label := sample(m.Step, index)
		miss := m.predict(x) - label
		for i := range sum {
			sum[i] += miss * x[i]
		}
	}
	return sum
}

// updated returns m after a step down the gradient of a whole batch.
func (m model) updated(gradient vector) model {
	for i, g := range gradient {
		m.Weights[i] -= learningRate * g / batchSize
	}
	m.Step++
	return m
}

// accuracy returns the share that m classifies rightly of a batch that it has not been trained on.
func (m model) accuracy() float64 {
	right := 0
	for index := range testSize {
		if x, label := sample(m.Step, index); math.Round(m.predict(x)) == label {
			right++
		}
	}
	return float64(right) / testSize
}
