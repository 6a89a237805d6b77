package feed

// SaveFirst implements snapshot.Host. A transactional sink has no need of it, since its rows and state appear together.
func (h *copyHost) SaveFirst(seal func()) error {
	if h.pipeline.traits.Transactional {
		return nil
	}
	seal()
	h.unit.goesFirst = true
	return (*batcher)(h).cut()
}

// writeInTurn is write, with the commit that SaveFirst has asked for.
func (p *pipeline) writeInTurn(u *unit) error {
	goesFirst := u.goesFirst // the ack gives the unit away
	if err := p.write(u); err != nil || !goesFirst {
		return err
	}
	return p.committer.commitAll(p.ctx)
}
