// Places a graph's boxes in columns from left to right. An edge that skips
// columns gets a lane of its own in each, so that it passes between boxes.

const leastGapX = 64, mostGapX = 170, gapY = 22, laneGap = 10;

/**
 * Takes boxes {height} of one width, and edges {from, to, exit, entry} that name boxes and how far below their tops they
 * attach. Gives each box its x and y, and each edge its points, in pairs that are level. Columns spread
 * out if there is room. Returns the size of it all, and the gap between columns.
 */
export function layOut(boxes, edges, width, room) {
  const columns = rank(boxes, edges);
  const gapX = Math.max(leastGapX, Math.min(Math.floor(room / columns.length) - width, mostGapX));
  const hops = edges.flatMap((edge) => thread(edge, columns));
  const [into, outOf] = [Map.groupBy(hops, (hop) => hop.to), Map.groupBy(hops, (hop) => hop.from)];
  // Where a box would have to be for each of its hops to be level.
  const before = (box) => (into.get(box) ?? []).map((hop) => hop.from.y + hop.exit - hop.entry);
  const after = (box) => (outOf.get(box) ?? []).map((hop) => hop.to.y + hop.entry - hop.exit);

  columns.forEach((column) => settle(column, () => []));
  for (let round = 0; round < 8; round++) {
    for (const column of columns.toReversed()) settle(column, after, true);
    for (const column of columns) settle(column, before, true);
  }
  for (let round = 0; round < 12; round++) {
    for (const column of columns) settle(column, (box) => [...before(box), ...after(box)]);
  }
  for (const column of columns) settle(column, (box) => (into.has(box) ? before(box) : after(box)));

  const all = columns.flat();
  const top = Math.min(...all.map((box) => box.y));
  for (const box of all) [box.x, box.y] = [box.column * (width + gapX), Math.round(box.y - top)];
  for (const edge of edges) {
    const lanes = edge.lanes.flatMap((lane) => [[lane.x, lane.y], [lane.x + width, lane.y]]);
    edge.points = [[edge.from.x + width, edge.from.y + edge.exit], ...lanes, [edge.to.x, edge.to.y + edge.entry]];
  }
  return { gapX, width: columns.length * (width + gapX) - gapX, height: Math.max(...all.map((box) => box.y + box.height)) };
}

/** Puts each box one column after the last that feeds it, and a source just before the first that it feeds. */
function rank(boxes, edges) {
  const feeding = Map.groupBy(edges, (edge) => edge.to);
  const columnOf = (box) => {
    if (box.column === undefined) {
      box.column = -1; // A side input can close a loop among chains.
      box.column = Math.max(-1, ...(feeding.get(box) ?? []).map((edge) => columnOf(edge.from))) + 1;
    }
    return box.column;
  };
  boxes.toReversed().forEach(columnOf);
  for (const [box, out] of Map.groupBy(edges, (edge) => edge.from)) {
    if (!feeding.has(box)) box.column = Math.max(0, Math.min(...out.map((edge) => edge.to.column)) - 1);
  }
  return Array.from({ length: Math.max(...boxes.map((box) => box.column)) + 1 }, (_, i) => boxes.filter((box) => box.column === i));
}

/** Adds an edge's lanes to the columns, and returns its hops from each column to the next. */
function thread(edge, columns) {
  edge.lanes = [];
  for (let column = edge.from.column + 1; column < edge.to.column; column++) {
    edge.lanes.push({ column, height: 0 });
    columns[column].push(edge.lanes.at(-1));
  }
  if (edge.from.column >= edge.to.column) return [];
  const stops = [edge.from, ...edge.lanes, edge.to];
  return stops.slice(1).map((to, i) => ({ from: stops[i], to, exit: i ? 0 : edge.exit, entry: to === edge.to ? edge.entry : 0 }));
}

const mean = (list) => list.reduce((a, b) => a + b) / list.length;

/** Moves a column's boxes as near to where they are pulled as they can be without overlap: those that would overlap move as one. */
function settle(column, pulls, reorder) {
  const wanted = new Map(column.map((box) => [box, pulls(box).length ? mean(pulls(box)) : (box.y ?? 0)]));
  if (reorder) column.sort((a, b) => wanted.get(a) + a.height / 2 - wanted.get(b) - b.height / 2);
  const groups = [];
  let offset = 0;
  column.forEach((box, i) => {
    if (i) offset += column[i - 1].height + (box.height || column[i - 1].height ? gapY : laneGap);
    let group = [{ box, offset, shift: wanted.get(box) - offset }];
    while (groups.length && shiftOf(groups.at(-1)) > shiftOf(group)) group = [...groups.pop(), ...group];
    groups.push(group);
  });
  for (const group of groups) {
    const shift = shiftOf(group);
    for (const { box, offset } of group) box.y = shift + offset;
  }
}

const shiftOf = (group) => mean(group.map((member) => member.shift));
