package syntax

// Go 1.19 gives up on a function whose arguments outgrow the address space.
const maxStates = 1 << 46

type stateTable [maxStates]stateID

type stateID uint64

func (p *Prog) sameStates(a, b stateTable) bool {
	return len(p.Inst) > 0 && a[p.Start] == b[p.Start]
}
