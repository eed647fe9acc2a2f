package main

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"math"
	"os"

	"github.com/mpjgo/mpj/mpi"
)

// writePicture has rank 0 save the field with one pixel for each cell: red
// above zero and blue below, scaled to the largest magnitude.
func writePicture(world *mpi.Comm, t *tile, path string) error {
	peak := math.SmallestNonzeroFloat64
	for _, v := range t.cells() {
		peak = max(peak, math.Abs(v))
	}
	peak, err := mpi.AllreduceOne(world, peak, mpi.Max)
	if err != nil {
		return err
	}
	shades := make([]uint8, 0, t.height*t.width)
	for _, v := range t.cells() {
		shades = append(shades, uint8(math.Round(neutral+neutral*(v/peak))))
	}
	mine := image.Rect(t.left, t.top, t.left+t.width, t.top+t.height)
	places := make([]image.Rectangle, world.Size())
	if err := mpi.Gather(world, []image.Rectangle{mine}, places, 0); err != nil {
		return err
	}
	if world.Rank() != 0 {
		return mpi.Send(world, shades, 0, tagShades)
	}

	picture := image.NewPaletted(image.Rect(0, 0, t.n, t.n), palette())
	for rank, place := range places {
		if rank != 0 {
			if shades, _, err = mpi.RecvSlice[uint8](world, rank, tagShades); err != nil {
				return err
			}
		}
		for y := range place.Dy() {
			copy(picture.Pix[picture.PixOffset(place.Min.X, place.Min.Y+y):], shades[y*place.Dx():][:place.Dx()])
		}
	}
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o666)
}

const (
	tagShades = 1
	neutral   = 127 // the shade of zero
)

// palette runs from blue through white to red.
func palette() color.Palette {
	colors := make(color.Palette, 2*neutral+1)
	for i := range neutral + 1 {
		strong, weak := uint8(255-i/2), uint8(255-2*i)
		colors[neutral+i] = color.RGBA{R: strong, G: weak, B: weak, A: 255}
		colors[neutral-i] = color.RGBA{R: weak, G: weak, B: strong, A: 255}
	}
	return colors
}
