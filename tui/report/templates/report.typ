// Every text arrives as a JSON string, which Typst never reads as markup.
#let data = json(bytes(sys.inputs.data))
#let report = data.report
#let cover = report.cover
#let (ink, muted, rule, wash, accent) = ("ink", "muted", "rule", "wash", "accent").map(name => rgb(data.colours.at(name)))
#let tone(name) = rgb(data.tones.at(name))

#let mark(it) = box(text(7pt, top-edge: 5.9pt, weight: "bold", tracking: 0.05em, fill: tone(it.tone), upper(it.text)))
#let basis(word) = mark((text: word, tone: word))
#let aside(body) = text(8.5pt, fill: muted, body)
#let caption(body) = text(10pt, weight: "bold", body)
#let prose(words) = {
  show regex(data.command): found => raw(found.text.slice(1, -1))
  words
}

#set document(title: report.title, date: none)
#set text(font: "Libertinus Serif", size: 10pt, fill: ink, lang: "en", ligatures: false)
#set par(leading: 0.52em, spacing: 0.8em)
#set list(spacing: 0.7em)
#show raw: set text(0.98em)
// A word with no place to break would run off the page.
#show regex("[^\s\u{200b}]{41,}"): word => word.text.clusters().map(box).join()
#set page(paper: "a4", margin: (x: 15mm, top: 15mm, bottom: 18mm), footer: context {
  let first = counter(page).get().first() == 1
  let warning = if report.emulated and not first { h(1em) + mark((text: "Emulated: do not buy on these figures", tone: "emulated")) }
  text(8pt, fill: muted, report.identity + warning + h(1fr) + if first { cover.more } else { counter(page).display() })
})

#let legend(keys) = for key in keys {
  let stroke = (paint: rgb(key.colour), thickness: 2.2pt, dash: if key.dashed { (3pt, 2pt) })
  h(9pt) + box(box(line(length: 13pt, stroke: stroke), baseline: -2.5pt) + h(3pt) + aside(key.label)) + [ ]
}

#let charts(row, columns) = grid(columns: (1fr,) * columns, gutter: 18pt, ..row.map(chart => {
  caption(chart.title) + h(1fr) + legend(chart.legend)
  block(above: 7pt, image(bytes(chart.svg), format: "svg", width: 100%, alt: chart.title))
}))

#let cell(it) = if type(it) == str { prose(it) } else if it.kind == "Mark" { mark(it) } else {
  box(it.text)
  if it.note != "" { linebreak() + box(text(7.5pt, fill: muted, it.note)) }
}

#let header(words) = text(8pt, fill: muted, words)
#let inset = 4.5pt

// Each column gets what it needs and a share of the rest. Short of room, headers wrap, and then the longest texts.
#let widths(it, room) = {
  let width(body) = measure(body).width + 2 * inset + 0.1pt
  let columns = range(it.headers.len())
  let bodies = columns.map(at => calc.max(0pt, ..it.rows.map(row => width(cell(row.at(at))))))
  let needed = bodies.zip(it.headers).map(((body, words)) => calc.max(body, width(header(words))))
  if needed.sum() > room {
    needed = bodies.zip(it.headers).map(((body, words)) => calc.max(body, ..words.split().map(word => width(header(word)))))
  }
  let lengths = columns.map(at => it.rows.map(row => if type(row.at(at)) == str { row.at(at).len() } else { 0 }))
  let wordiest = calc.max(1, ..lengths.map(each => each.sum(default: 0)))
  let shares = lengths.map(each => if each.any(length => length > 12) { calc.sqrt(each.sum() / wordiest) })
  let longest = room
  while needed.sum() > room and longest > 50pt {
    longest -= 2pt
    needed = needed.zip(shares).map(((each, share)) => {
      if share == none { each } else { calc.min(each, calc.max(70pt, longest * share), longest) }
    })
  }
  needed.map(each => each + (room - needed.sum()) / needed.len())
}

#let figures(it) = block(breakable: it.rows.len() >= 13 or json.encode(it.rows, pretty: false).len() > 12000, above: 8pt, below: 8pt, {
  set text(9pt, number-width: "tabular")
  set par(leading: 0.4em)
  set table.cell(breakable: false)
  context table(
    columns: widths(it, page.width - 30mm),
    inset: inset,
    align: (x, y) => (if it.numeric.at(x) { right } else { left }) + (if y == 0 { bottom } else { top }),
    stroke: (x, y) => (bottom: if y == 0 { 0.6pt + ink } else { 0.4pt + rule }),
    fill: (x, y) => if y - 1 == it.strong_row { accent.lighten(92%) },
    table.header(..it.headers.map(header)),
    ..it.rows.flatten().map(cell),
  )
})

#let key-figure(it) = stack(
  spacing: 7pt,
  caption(it.label),
  text(if cover.figures.len() > 4 { 18pt } else { 22pt }, fill: if it.figure.value == none or cover.verdict == "not_justified" { muted } else { ink }, it.figure.text),
  aside(it.figure.note),
  if it.figure.value != none { basis(it.basis) },
)

#let page-one = (
  block(width: 100%, stroke: (bottom: 1.4pt + ink), inset: (bottom: 6pt), {
    text(10pt, weight: "bold", tracking: 0.16em, "BREAKEVEN") + h(1fr) + aside(report.scope)
  }),
  ..if cover.notices != () {
    (stack(spacing: 2pt, ..cover.notices.map(notice => block(
      width: 100%, fill: tone(notice.mark.tone).lighten(91%), inset: (x: 8pt, y: 5pt),
      mark(notice.mark) + h(7pt) + text(9.5pt, notice.text),
    ))),)
  },
  text(26pt, cover.question + " " + box(text(weight: "bold", fill: tone(cover.answer.tone), cover.answer.text + "."))),
  text(14pt, prose(cover.sentence)),
  ..if cover.table != none { (figures(cover.table),) },
  block(width: 100%, fill: wash, stroke: (left: 2.2pt + ink), inset: (x: 10pt, y: 9pt), {
    grid(columns: (auto, 1fr), gutter: 11pt, strong("Next step"), prose(cover.next_step) + linebreak() + raw(cover.command))
  }),
  grid(
    columns: (1fr,) * cover.figures.len(),
    inset: (x, y) => (left: if x > 0 { 11pt } else { 0pt }, right: 4pt, y: 1pt),
    stroke: (x, y) => if x > 0 { (left: 0.5pt + rule) },
    ..cover.figures.map(key-figure),
  ),
  ..if cover.facts != () {
    (grid(columns: (auto, 1fr), column-gutter: 11pt, row-gutter: 6pt, ..cover.facts.map(((label, words)) => (strong(label), words)).flatten()),)
  },
  ..if cover.charts != () { (block(stroke: (top: 0.5pt + rule), inset: (top: 18pt), charts(cover.charts, 2)),) },
  grid(
    columns: if cover.reversals == () { 1fr } else { (1fr, 1fr) },
    gutter: 18pt,
    caption("Why") + grid(columns: (auto, 1fr), column-gutter: 6pt, row-gutter: 8pt, ..cover.reasons.map(it => (pad(top: 0.7pt, mark(it.mark)), prose(it.text))).flatten()),
    ..if cover.reversals != () { (caption("What could make it wrong") + enum(spacing: 8pt, ..cover.reversals.map(prose)),) },
  ),
  caption("The inputs behind these figures") + for share in cover.shares {
    h(14pt) + box(square(size: 6pt, fill: tone(share.basis))) + h(4pt) + str(share.inputs) + " " + share.basis
  },
  ..if cover.verdict == "justified" {
    (grid(columns: (2fr, 1fr), gutter: 18pt, inset: (top: 8pt, bottom: 3pt), stroke: (bottom: 0.5pt + ink), aside("Approved by"), aside("Date")),)
  },
)

// Whatever it has to say, page one is one page: a short one is spaced out, and a tall one set wider and shrunk.
#layout(size => {
  let tight = measure(stack(spacing: 14pt, ..page-one), width: size.width).height
  let spacing = 14pt + calc.max(0pt, calc.min(13pt, (size.height - tight) / page-one.len()))
  let shrink = calc.min(1, size.height / tight)
  let whole = block(width: size.width / shrink, breakable: false, stack(spacing: spacing, ..page-one))
  place(scale(shrink * 100%, origin: top + left, reflow: true, whole))
})
#pagebreak()

#set heading(numbering: (..at) => if at.pos().len() == 1 { text(fill: accent, str(at.pos().first())) + h(4pt) })
#show heading.where(level: 1): it => block(
  width: 100%, above: 32pt, below: 14pt, sticky: true, stroke: (bottom: 1.4pt + ink), inset: (bottom: 7pt),
  text(20pt, weight: "regular", it),
)
#show heading.where(level: 2): set text(12pt)
#show heading.where(level: 2): set block(above: 0pt, below: 0pt)

#for section in report.sections {
  heading(section.title)
  for topic in section.topics {
    block(above: if topic == section.topics.first() { 0pt } else { 22pt }, below: 9pt, sticky: true, {
      box(heading(level: 2, numbering: none, topic.title))
      if topic.basis != none { h(8pt) + basis(topic.basis) }
    })
    for (at, part) in topic.blocks.enumerate() {
      if part.kind == "Paragraph" {
        block(sticky: at == 0 and topic.blocks.len() > 1, if part.aside { aside(prose(part.text)) } else { prose(part.text) })
      } else if part.kind == "Bullets" {
        list(..part.lines.map(prose))
      } else if part.kind == "Table" {
        figures(part)
      } else if part.kind == "Charts" {
        block(above: 12pt, breakable: false, charts(part.charts, part.charts.len()) + if part.legend != () { align(center, legend(part.legend)) })
      } else {
        block(above: 11pt, below: 5pt, sticky: true, caption(part.title) + if part.mark != none { h(6pt) + mark(part.mark) })
        block(width: 100%, fill: wash, inset: 7pt, breakable: false, {
          set par(leading: 0.42em)
          text(9.5pt, raw(part.text))
        })
      }
    }
  }
}
