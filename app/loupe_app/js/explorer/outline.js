// Which rows of a run are in view. Rows are in pre-order: the subtree of row r is rows r to r + descendants[r].

export class Outline {
  /** @type {number[]} */
  visible = [];

  /**
   * @param {TreeRows} rows
   * @param {Memory} memory
   */
  constructor(rows, memory) {
    this.rows = rows;
    this.length = rows.idx.length;
    // A late span renumbers the steps.
    if (!memory.collapsed || memory.length !== this.length) memory.collapsed = new Set();
    memory.length = this.length;
    memory.kinds ??= new Set();
    this.collapsed = memory.collapsed;
    this.kinds = memory.kinds;
    this.rowOf = new Int32Array(this.length);
    this.parent = new Int32Array(this.length);
    /** @type {number[]} */
    const path = [];
    rows.idx.forEach((idx, row) => {
      this.rowOf[idx] = row;
      this.parent[row] = path[rows.depth[row] - 1] ?? -1;
      path[rows.depth[row]] = row;
    });
    this.update();
  }

  /** @param {(row: number) => boolean} test */
  where(test) {
    const found = [];
    for (let row = 0; row < this.length; row++) if (test(row)) found.push(row);
    return found;
  }

  /** @param {number} row */
  passes(row) {
    return !this.kinds.size || this.kinds.has(this.rows.kind[row]);
  }

  // A collapsed row that the filter hides does not hide its children.
  update() {
    this.visible = [];
    for (let row = 0; row < this.length; row++) {
      if (!this.passes(row)) continue;
      this.visible.push(row);
      if (this.collapsed.has(row)) row += this.rows.descendants[row];
    }
  }

  /**
   * The place in `visible` of a row, or of the nearest one above it.
   * @param {number} row
   */
  positionOf(row) {
    return this.visible.findLastIndex((one) => one <= row);
  }

  /**
   * @param {number[]} rows
   * @param {boolean} collapsed
   */
  setCollapsed(rows, collapsed) {
    for (const row of rows) {
      if (collapsed && this.rows.descendants[row]) this.collapsed.add(row);
      else this.collapsed.delete(row);
    }
    this.update();
  }

  // A run with one top step keeps that open: a single row would show nothing.
  collapseAll() {
    const hasOneTop = this.rows.descendants[0] === this.length - 1;
    this.setCollapsed(
      this.where((row) => row > 0 || !hasOneTop),
      true,
    );
  }

  expandAll() {
    this.collapsed.clear();
    this.update();
  }

  /** @param {string} kind */
  toggleKind(kind) {
    if (!this.kinds.delete(kind)) this.kinds.add(kind);
    this.update();
  }

  /** @param {number} row */
  reveal(row) {
    if (this.visible[this.positionOf(row)] === row) return;
    if (!this.passes(row)) this.kinds.clear();
    this.expandAbove(row);
  }

  /** @param {number} row */
  expandAbove(row) {
    for (let above = this.parent[row]; above >= 0; above = this.parent[above]) this.collapsed.delete(above);
    this.update();
  }
}
