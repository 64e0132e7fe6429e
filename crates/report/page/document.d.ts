// The data of a page, as `src/export/html/document.rs` writes it.

/** A name in its short form, and whole where that differs. */
export type Name = [short: string, whole?: string];
export type Unit = "text" | "code" | "count" | "bytes" | "nanoseconds" | "share" | "number";
export type Cell = number | Name | null;

export interface Report {
  command: string;
  facts: string;
  sections: Section[];
  /** The source lines that stacks refer to by index. */
  lines: Name[];
}

export interface Section {
  id: string;
  title: string;
  blocks: Block[];
}

export type Block =
  | { kind: "heading" | "note" | "warning" | "good" | "code"; text: string }
  | { kind: "findings"; findings: Finding[] }
  | { kind: "figures"; figures: [label: string, value: string][] }
  | { kind: "stack"; lines: number[]; left_out: number }
  | { kind: "flames"; graphs: Flame[] }
  | { kind: "histogram"; runs: [offset: number, length: number, reads: number, writes: number][] }
  | ({ kind: "table" } & Table)
  | ({ kind: "timeline" } & Timeline)
  | ({ kind: "threads" } & Threads)
  | ({ kind: "layouts" } & Layouts)
  | ({ kind: "drawings" } & Drawings);

export interface Finding {
  title: string;
  text: string;
  fix: string;
  command: string;
  /** A section's id, and the type to open there. */
  section: string;
  type: string | null;
}

export interface Table {
  noun: string;
  columns: [title: string, unit: Unit][];
  rows: Row[];
  /** The column by which the rows come sorted. */
  sorted_by: number | null;
  left_out: number;
}

export interface Row {
  cells: Cell[];
  details?: Block[];
}

export interface Flame {
  title: string;
  unit: Unit;
  total: number;
  /** Each node stands before its children. */
  top_down: FlameNode[];
  callers: FlameNode[];
  names: Name[];
}

export type FlameNode = [depth: number, name: number, total: number];

export interface Timeline {
  points: [time: number, live: number, resident: number][];
}

export interface Threads {
  end: number;
  locks: Name[];
  lanes: { name: string; waits: Wait[] }[];
}

export type Wait = [start: number, length: number, lock: number, idle: boolean];

export interface Layouts {
  /** What the counts of a piece are, in their order. */
  metrics: string[];
  layouts: Layout[];
  left_out: number;
}

export interface Layout {
  name: Name;
  facts: string;
  counts: number[];
  drawings: Drawing[];
  notes: Block[];
}

export interface Drawings {
  metrics: string[];
  drawings: Drawing[];
}

export interface Drawing {
  title: string;
  size: number;
  pieces: Piece[];
  is_line: boolean;
}

export interface Piece {
  path: string;
  type: Name;
  offset: number;
  size: number;
  /** Empty for the later elements of an array, whose counts the first has. */
  counts: number[];
  mark: string | null;
  details?: Block[];
}
