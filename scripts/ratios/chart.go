package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// In pixels.
const (
	width     = 880
	top       = 52
	rowHeight = 28
	barLeft   = 420
	barRoom   = 260
)

// The chart has its own background, since a page's theme can differ from the system's.
const chartHead = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>Perdure's rate as a multiple of a peer's</title>
<style>
svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --bar: #2f6fdb }
@media (prefers-color-scheme: dark) { svg { --paper: #0d1117; --ink: #e6edf3; --faint: #9ba5b0; --bar: #5b9bf5 } }
text { font: 13px Helvetica, Arial, sans-serif; fill: var(--ink, #000) }
.strong { font-weight: bold }
.faint { fill: var(--faint, #555) }
.bar { fill: var(--bar, #2f6fdb) }
.paper { fill: var(--paper, #fff) }
line { stroke: var(--ink, #000); stroke-dasharray: 3 3 }
</style>
<rect class="paper" width="%[1]d" height="%[2]d" rx="8"/>
<text class="strong" x="%[3]d" y="28">Perdure's rate as a multiple of the peer's</text>
`

func drawChart(rows []row) string {
	bottom := top + len(rows)*rowHeight
	scale := barRoom / max(1, slices.MaxFunc(rows, byRatio).ratio)
	var svg strings.Builder
	fmt.Fprintf(&svg, chartHead, width, bottom+32, barLeft)
	for i, r := range rows {
		y, length := top+i*rowHeight, r.ratio*scale
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", barLeft-10, y+14, html.EscapeString(r.title()))
		fmt.Fprintf(&svg, `<rect class="bar" x="%d" y="%d" width="%.1f" height="18"/>`+"\n", barLeft, y, length)
		fmt.Fprintf(&svg, `<text x="%.1f" y="%d"><tspan class="strong">%s</tspan> <tspan class="faint">%s</tspan></text>`+"\n",
			barLeft+max(length, scale)+8, y+14, r.ratioText, html.EscapeString(r.peer))
	}
	fmt.Fprintf(&svg, `<line x1="%.1[1]f" x2="%.1[1]f" y1="%d" y2="%d"/>`+"\n", barLeft+scale, top-8, bottom)
	fmt.Fprintf(&svg, `<text class="faint" x="%.1f" y="%d" text-anchor="middle">1x: as fast as the peer</text>`+"\n</svg>\n", barLeft+scale, bottom+16)
	return svg.String()
}
