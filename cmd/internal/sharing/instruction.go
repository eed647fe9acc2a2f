package sharing

import (
	"fmt"
	"go/token"
	"go/types"

	"golang.org/x/tools/go/ssa"
)

var anyType = types.NewInterfaceType(nil, nil).Complete()

// whole stands in place of a field's number, for all of an object.
const whole = -1

// instruction adds what one instruction does with pointers.
func (a *analysis) instruction(at site) {
	value := func(v ssa.Value) *cell { return a.value(at.frame, v) }
	switch in := at.instr.(type) {
	case ssa.CallInstruction:
		a.callInstruction(at, in)
	case *ssa.Store:
		a.write(at, value(in.Addr), direct, nil)
		a.store(at, value(in.Addr), whole, value(in.Val))
	case *ssa.MapUpdate:
		a.write(at, value(in.Map), direct, nil)
		a.store(at, value(in.Map), 0, value(in.Key))
		a.store(at, value(in.Map), 1, value(in.Value))
	case *ssa.Send:
		a.send(at, value(in.Chan), value(in.X))
	case *ssa.Select:
		received := 2 // the tuple begins with the chosen case, and whether a receive succeeded
		for _, state := range in.States {
			if state.Dir == types.SendOnly {
				a.send(at, value(state.Chan), value(state.Send))
				continue
			}
			a.receive(at, value(in).field(received, pointee(state.Chan.Type())), value(state.Chan))
			received++
		}
	case *ssa.Return:
		for i, v := range in.Results {
			dst := at.results
			if len(in.Results) > 1 {
				dst = dst.field(i, at.fn.Signature.Results().At(i).Type())
			}
			a.assign(dst, value(v), v.Type(), edge{at: at})
		}
	case *ssa.Panic:
		a.assign(a.panics, value(in.X), anyType, edge{at: at})
		a.reach(reach{at: at, access: read}, value(in.X))
	case *ssa.UnOp:
		switch {
		case in.Op == token.ARROW:
			a.receive(at, first(value(in)), value(in.X))
		case in.Op == token.MUL && a.hasPointers(in.Type()):
			a.load(at, value(in), value(in.X), whole)
		}
	case *ssa.Convert:
		a.convert(at, value(in), value(in.X))
	case *ssa.Range: // Next looks at the map itself
	case ssa.Value:
		if a.hasPointers(in.Type()) {
			a.expression(at, value(in), in)
		}
	}
}

// expression adds the flow into dst from an instruction that has no other effect.
func (a *analysis) expression(at site, dst *cell, v ssa.Value) {
	value := func(v ssa.Value) *cell { return a.value(at.frame, v) }
	from := func(src *cell) { a.assign(dst, src, dst.typ, edge{at: at}) }
	switch in := v.(type) {
	case *ssa.Alloc, *ssa.MakeSlice, *ssa.MakeMap, *ssa.MakeChan:
		a.point(dst, at.newObject(memory, pointee(v.Type())))
	case *ssa.MakeInterface:
		b := at.newObject(box, in.X.Type())
		a.assign(b, value(in.X), b.typ, edge{at: at})
		a.point(dst, b)
		if a.boxTypes.Set(b.typ, true) == nil {
			a.point(a.boxed, b)
		}
	case *ssa.MakeClosure:
		c := at.newObject(closure, in.Type())
		c.object.fn = in.Fn.(*ssa.Function)
		for i, bound := range in.Bindings {
			a.assign(c.field(i, bound.Type()), value(bound), bound.Type(), edge{at: at})
		}
		a.point(dst, c)
	case *ssa.Phi:
		for _, e := range in.Edges {
			from(value(e))
		}
	case *ssa.ChangeType, *ssa.ChangeInterface, *ssa.SliceToArrayPointer, *ssa.Index, *ssa.IndexAddr:
		from(value(*at.instr.Operands(nil)[0]))
	case *ssa.Slice:
		if limit, ok := in.Max.(*ssa.Const); !ok || limit.Int64() != 0 { // nothing is reached through s[:0:0]
			from(value(in.X))
		}
	case *ssa.Field:
		from(value(in.X).field(in.Field, dst.typ))
	case *ssa.Extract:
		from(value(in.Tuple).field(in.Index, dst.typ))
	case *ssa.FieldAddr:
		pointer := value(in.X)
		pointer.eachTarget(func(base *cell) {
			field := base.field(in.Field, pointee(dst.typ))
			dst.sources = append(dst.sources, edge{at: at, kind: address, from: field, pointer: pointer, base: base})
			a.point(dst, field)
		})
	case *ssa.Lookup:
		a.load(at, first(dst), value(in.X), 1)
	case *ssa.Next:
		if m := in.Iter.(*ssa.Range).X; !in.IsString {
			entry, _ := fieldTypes(pointee(m.Type()))
			for i, part := range entry {
				a.load(at, dst.field(1+i, part), value(m), i)
			}
		}
	case *ssa.TypeAssert:
		a.assertType(at, first(dst), value(in.X))
	default:
		panic(fmt.Sprintf("sharing: no rule for the instruction %T", in))
	}
}

// first returns c, or its value if it has the form "value, ok".
func first(c *cell) *cell {
	if tuple, ok := c.typ.(*types.Tuple); ok {
		return c.field(0, tuple.At(0).Type())
	}
	return c
}

func (a *analysis) load(at site, dst, pointer *cell, field int) {
	if !a.hasPointers(dst.typ) {
		return
	}
	pointer.eachTarget(func(base *cell) {
		src := base
		if field != whole {
			src = base.field(field, dst.typ)
		}
		a.assign(dst, src, dst.typ, edge{at: at, pointer: pointer, base: base})
	})
}

func (a *analysis) store(at site, pointer *cell, field int, src *cell) {
	if !a.hasPointers(src.typ) {
		return
	}
	pointer.eachTarget(func(dst *cell) {
		if dst.is(opaque) {
			// The object may be another view of memory that the program reads by its own pointers.
			if a.reach(reach{at: at, access: change}, src); a.outside.mayHold(dst) {
				a.hold(dst, src)
			}
			return
		}
		if field != whole {
			dst = dst.field(field, src.typ)
		}
		a.assign(dst, src, src.typ, edge{at: at})
	})
}

func (a *analysis) send(at site, channel, item *cell) {
	channel.eachTarget(func(c *cell) { c.object.hasSender = true })
	a.write(at, channel, indirect, nil)
	a.store(at, channel, whole, item)
}

func (a *analysis) receive(at site, dst, channel *cell) {
	a.write(at, channel, receive, nil)
	a.load(at, dst, channel, whole)
}

func (a *analysis) assertType(at site, dst, x *cell) {
	wanted, toInterface := dst.typ.Underlying().(*types.Interface)
	if toInterface {
		dst.sources = append(dst.sources, edge{at: at, from: x})
	}
	x.eachTarget(func(b *cell) {
		switch {
		case toInterface && (b.is(opaque) || types.Implements(b.typ, wanted)):
			a.point(dst, b)
		case b.is(opaque) || types.Identical(b.typ, dst.typ):
			a.assign(dst, b, dst.typ, edge{at: at, pointer: x, base: b})
		}
	})
}

// convert handles the conversions that change a value's representation.
func (a *analysis) convert(at site, dst, src *cell) {
	_, toSlice := dst.typ.Underlying().(*types.Slice)
	_, fromPointer := src.typ.Underlying().(*types.Pointer)
	switch from, to := a.hasPointers(src.typ), a.hasPointers(dst.typ); {
	case toSlice: // from a string
		a.point(dst, at.newObject(memory, pointee(dst.typ)))
	case fromPointer: // to unsafe.Pointer
		view := a.newOpaque(at.owner(), nil)
		a.hold(view, src)
		a.point(dst, view)
	case from && to:
		a.assign(dst, src, dst.typ, edge{at: at})
	case to: // from a uintptr, which may be any address
		a.point(dst, a.outside.shared)
	case from && types.Identical(dst.typ.Underlying(), types.Typ[types.Uintptr]) && !at.isStandard:
		a.reach(reach{at: at, access: change}, src) // as a system call might; containers only compare addresses
	}
}

func (a *analysis) builtin(at site, name string, args []*cell, dst *cell) {
	moveElements := func(to, from *cell) {
		if _, isSlice := from.typ.Underlying().(*types.Slice); isSlice {
			item := &cell{typ: pointee(from.typ)}
			a.load(at, item, from, whole)
			a.store(at, to, whole, item)
		}
	}
	switch name {
	case "append":
		a.write(at, args[0], indirect, nil) // into its spare capacity
		a.assign(dst, args[0], dst.typ, edge{at: at})
		grown := &cell{typ: dst.typ}
		a.point(grown, at.newObject(memory, pointee(dst.typ)))
		a.assign(dst, grown, dst.typ, edge{at: at})
		moveElements(grown, args[0])
		moveElements(dst, args[1])
	case "copy":
		a.write(at, args[0], direct, nil)
		moveElements(args[0], args[1])
	case "clear", "delete":
		a.write(at, args[0], direct, nil)
	case "close":
		a.write(at, args[0], indirect, nil)
	case "panic": // when it is deferred
		a.assign(a.panics, args[0], anyType, edge{at: at})
	case "recover":
		a.assign(dst, a.panics, anyType, edge{at: at})
	case "ssa:wrapnilchk", "Add", "Slice", "SliceData":
		a.assign(dst, args[0], dst.typ, edge{at: at})
	case "StringData":
		a.point(dst, a.outside.shared)
	}
}
