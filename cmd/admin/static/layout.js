// Lays a pipeline out in columns, from left to right.

const mean = (values) => values.reduce((a, b) => a + b, 0) / values.length;

// layout takes nodes in the order of flow, and edges between their names. It gives
// each node a box, and each edge the boxes that it passes through: one that skips
// a column has a thin box there, and so never runs behind a card.
export function layout(nodes, edges, { height, gap }) {
  const boxes = new Map(nodes.map((n) => [n.name, { column: 0, height, before: [], after: [] }]));
  const into = Map.groupBy(edges, (e) => e.to);
  for (const n of nodes) {
    for (const e of into.get(n.name) ?? []) {
      boxes.get(n.name).column = Math.max(boxes.get(n.name).column, boxes.get(e.from).column + 1);
    }
  }
  const columns = [];
  const place = (box) => ((columns[box.column] ??= []).push(box), box);
  boxes.forEach(place);

  const routes = edges.map((e) => {
    const route = [boxes.get(e.from)];
    const end = boxes.get(e.to);
    // Edges to one node share their lane.
    end.lanes ??= [];
    for (let column = route[0].column + 1; column < end.column; column++) {
      route.push((end.lanes[column] ??= place({ column, height: 0, before: [], after: [] })));
    }
    route.push(end);
    for (let i = 1; i < route.length; i++) {
      route[i].before.push(route[i - 1]);
      route[i - 1].after.push(route[i]);
    }
    return route;
  });

  for (const column of columns) arrange(column, gap, () => 0);
  for (let sweep = 0; sweep < 5; sweep++) {
    const [side, order] = sweep % 2 ? ["after", columns.toReversed()] : ["before", columns];
    for (const column of order) arrange(column, gap, (box) => (box[side].length ? mean(box[side].map((b) => b.y)) : box.y));
  }
  const all = columns.flat();
  const top = all.reduce((least, b) => Math.min(least, b.y - b.height / 2), Infinity);
  for (const box of all) box.y -= top;
  return { boxes, routes, columns: columns.length, height: all.reduce((most, b) => Math.max(most, b.y + b.height / 2), 0) };
}

// arrange puts the middle of each box as near to its wish as the others allow, by
// merging boxes that would overlap into runs that move as one.
function arrange(column, gap, wishOf) {
  for (const box of column) box.wish = wishOf(box);
  column.sort((a, b) => a.wish - b.wish);
  const runs = [];
  let stacked = 0;
  for (const box of column) {
    box.offset = stacked + box.height / 2;
    stacked += box.height + gap;
    let run = { boxes: [box], shift: box.wish - box.offset };
    while (runs.length && runs.at(-1).shift > run.shift) {
      const boxes = [...runs.pop().boxes, ...run.boxes];
      run = { boxes, shift: mean(boxes.map((b) => b.wish - b.offset)) };
    }
    runs.push(run);
  }
  for (const run of runs) for (const box of run.boxes) box.y = box.offset + run.shift;
}
