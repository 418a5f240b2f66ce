// What Streamlit passes to a component, and the data that `widgets/` and `explorer/` send. For `make lint` only.

interface Component<Data = unknown> {
  name: string;
  data: Data;
  parentElement: ShadowRoot;
  setStateValue(name: string, value: unknown): void;
  setTriggerValue(name: string, value: unknown): void;
}

/** What `element` takes as a child. Empty values are skipped, so that `condition && node` works. */
type Child = Node | string | number | false | null | undefined | Child[];

// widgets/

interface Cell {
  text: string;
  link?: string;
  tone?: string;
  hint?: string;
  swatch?: string;
  align?: "left" | "right";
  bar?: number;
}

interface TableData {
  headers: Cell[];
  rows: Cell[][];
  maxHeight: number | null;
  ids: string[] | null;
  ticked: string[];
}

interface Turn {
  facts: Cell[];
  messages: [speaker: string, text: Cell][];
}

// explorer/run_data.py

/** Columns, with one value for each row. */
interface StepRows {
  depth: number[];
  kind: string[];
  start_ms: number[];
  duration_ms: number[];
  left_out: (string | null)[];
  wrong_clock: boolean[];
  label: string[];
  error: (string | null)[];
}

interface TreeRows extends StepRows {
  idx: number[];
  counted: boolean[];
  model: (string | null)[];
  descendants: number[];
  errors_below: number[];
  total_tokens: (number | null)[];
  total_cost_usd: (number | null)[];
  unpriced_calls: number[];
  calls_without_usage: number[];
}

type Segment = [idx: number, startMs: number, endMs: number];

interface WaterfallData {
  channel: string;
  rows: TreeRows;
  duration_ms: number;
  critical_path: Segment[];
  searches_content: boolean;
}

interface TextLink {
  text: string;
  to: string;
}

interface Note {
  text: string;
  step: number | null;
  run: TextLink | null;
}

interface RunHeading {
  name: string;
  outcome: string;
  meta: (string | TextLink)[];
}

interface RunLine extends RunHeading {
  to: string;
}

interface Total {
  label: string;
  text: string;
  note: string;
}

interface Attribute {
  name: string;
  value: string;
  to: string;
}

interface RunTotals {
  channel: string;
  totals: Total[];
  relatives: { text: string; run: string; diff: string }[];
  notes: Note[];
  attributes: Attribute[];
}

interface Finding {
  kind: string;
  title: string;
  text: string;
  steps: number[];
}

interface ContextBar {
  idx: number;
  input_tokens: number;
  cache_read_tokens: number;
  calls: number;
}

// explorer/step_data.py

/** The start of a text from a trace, and how many more characters the server did not send. */
interface Value {
  text: string;
  cut: number;
}

interface ToolCall {
  name: string;
  arguments: Value | null;
  step: number | null;
  note: string | null;
  is_unsure: boolean;
  result: Value | null;
  error: Value | null;
}

interface Message {
  role: string;
  tool: string | null;
  text: Value | null;
  reasoning: Value | null;
  calls: ToolCall[];
}

interface Stretch {
  messages: Message[];
  omitted: number;
  is_new: boolean;
  is_open: boolean;
}

interface Conversation {
  stretches: Stretch[];
  previous: number | null;
  reply: Message | null;
  provider_results: Message[];
}

interface StepData {
  channel: string;
  idx: number;
  kind: string;
  label: string;
  facts: [label: string, text: string][];
  notes: Note[];
  missing: string | null;
  error: Value | null;
  attributes: Value | null;
  raw: Value;
  input?: Value | null;
  output?: Value | null;
  conversation?: Conversation;
  tools?: Value | null;
  rerun?: Value | null;
}

// explorer/diff_data.py

interface DiffData {
  channel: string;
  a: StepRows;
  b: StepRows;
  pairs: { a: (number | null)[]; b: (number | null)[]; change: Change[]; fields: string[] };
  first: number | null;
  folds: [first: number, end: number][];
  duration_ms: number;
}

type Change = "same" | "changed" | "added" | "removed";

interface ComparedTotal {
  a: Total;
  b: Total;
  change: string;
}

interface PairSide {
  name: string;
  to: string;
  cells: string[];
}

interface Facet {
  title: string;
  differs: boolean;
  pieces: [change: string, text: string][];
}

interface PairData {
  channel: string;
  row: number;
  kind: string | null;
  label: string;
  change: Change;
  verdict: string;
  columns: string[];
  sides: PairSide[];
  facets: Facet[];
}

// explorer/channel.js

interface ChannelEvents {
  select: [id: number];
  focus: [];
  mark: [steps: number[]];
  search: [text: string];
  found: [text: string, steps: number[]];
}

/** The state of a page's parts that is not in the URL. */
interface Memory {
  request?: { wanted: number | null; last: number; timer?: number };
  shown?: number | null;
  scrollTop?: number;
  query?: string;
  tab?: string;
  showsAttributes?: boolean;
  critical?: boolean;
  nameShare?: number;
  window?: [startMs: number, endMs: number] | null;
  length?: number;
  collapsed?: Set<number>;
  /** Empty means all kinds. */
  kinds?: Set<string>;
  unfolded?: boolean;
  /** The diff's open folds, by their first row. */
  opened?: Set<number>;
}
