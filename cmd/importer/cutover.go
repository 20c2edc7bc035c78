package importer

// Cutover sets the `start` of a Kafka source that takes over from a tool with no
// offsets in Kafka. If start is empty, the pipeline asks for it in a variable.
func (p *Pipeline) Cutover(source *Map, tool, start string) {
	var value Value = Fixed(start)
	if start == "" {
		value = Raw("${" + p.Variable("CUTOVER_TIME", "when "+tool+" stopped, such as 2026-01-31T12:00:00Z, or `latest`") + "}")
	}
	source.Set("start", value).From("--start").Note(tool + " left no offsets in Kafka. This counts only until the group has its own.")
}
