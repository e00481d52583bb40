// The page's data, as src/output/html writes it.

declare const dagre: typeof import("@dagrejs/dagre");

interface Page {
  format: 1;
  title: string;
  revision: number;
  bounds: Bounds | null;
  warnings: string[];
  notes: Evidence[];
  graph: Graph;
  programs: Program[];
  cards: Card[];
  sources: { name: string; text: string }[];
  language: "conseqa" | "sketch";
  /** A sketch's statements that take several lines. */
  spans: Span[];
  /** Where the statements start that no execution reached. */
  unreached: Place[];
  /** Only on the page that `disproof explore` serves. */
  explorer?: Explorer;
}

interface Explorer {
  /** Of the model and the bounds, on which the meaning of a path depends. */
  digest: string;
  bounds: Bounds;
  assumes_worst: boolean;
  claims: string[];
  /** A walk can watch all the claims at once. */
  joint: boolean;
  saved: { name: string; claim: string; path: string; note: string | null }[];
}

/** The answer to `POST /walk`. */
interface Walk {
  trace: Trace;
  /** How many of its steps come before the ways. */
  step: number;
  /** The claim that its last step violates. */
  violates: string | null;
  ways: Way[];
  /** Why there are no ways, or that some are left out. */
  note: string | null;
}

type Way = { path: string; frames: Frame[]; violates: string | null; assumes: boolean };
/** The answer to `POST /search`. */
type Sought = { path: string | null; message: string };

type Bounds = Record<"requests" | "crashes" | "duplicates" | "keys", number> & {
  delays?: number;
  faults?: number;
};
type Span = { location: Place; last_line: number };
type Fields = Record<string, string>;
type Place = { file: string; line: number; column: number };
type Evidence = { subject?: string | null; message: string };
type Point = { x: number; y: number };
type Box = Point & { width: number; height: number };
type Child = Node | string | number | null | undefined | false | Child[];
type Attributes = Record<string, string | number | boolean | null | undefined | (() => void)>;

type Status =
  | "unchecked"
  | "proven"
  | "clean"
  | "vacuous"
  | "unknown"
  | "incomplete"
  | "conditional"
  | "hazard"
  | "disproven";

type NodeKind =
  | "service"
  | "operation"
  | "topic"
  | "outbox"
  | "data"
  | "machine"
  | "external"
  | "table"
  | "queue"
  | "cache";
type NodeName = { kind: NodeKind; id: string };

interface GraphNode extends NodeName {
  service: string | null;
  entry: boolean;
  holds: string[];
  /** In a sketch: request, job, timer or service. */
  role: string | null;
  columns: string[];
  /** The properties that read it. */
  watchers: string[];
  details: string[];
  location: Place;
}

interface GraphEdge {
  from: NodeName;
  to: NodeName;
  flow: "message" | "request" | "storage";
  labels: string[];
  /** Those of the labels that read. */
  reads: string[];
  /** Those that write. */
  writes: string[];
}

type Graph = { nodes: GraphNode[]; edges: GraphEdge[] };
type Layout = { box(node: GraphNode): Box; points(edge: GraphEdge): Point[] };
type Verdict = { status: Status | ""; mark: string; caption: string };
type Scope = { name: string; cards: Card[]; details?: Child; clear: () => void };

interface Program {
  operation: string;
  facts: string[];
  inputs: Line[];
  steps: Line[];
  /** A sketch's function, and the plain ones that it calls. */
  code: Span[];
}

interface Line {
  label: string;
  keyword: string;
  subject: string;
  detail: string;
  facts: string[];
  location: Place;
  statements: Line[];
  arms: { name: string; steps: Line[] }[];
}

interface Card {
  id: string;
  hazard: boolean;
  property: string;
  subject: string;
  operation: string | null;
  key: string | null;
  summary: string;
  status: Status;
  scope: "l0_only" | "runtime_dependent" | null;
  remedy: "application" | "runtime" | null;
  assumptions: string[];
  evidence: Evidence[];
  culprits: string[];
  location: Place | null;
  waivers: Waiver[];
  trace: Trace | null;
  /** Which of its finding's traces that is, from 0. */
  nth: number;
  /** A card for the trace of each further culprit. */
  others: Card[];
}

type Waiver = { actor: string; reason: string; expires: string; lapse: string | null };
type Lane = { name: string; kind: "outside" | "attempt" | "channel" | "store" | "external" };
type Arrow = { from: string; to: string; label: string; reply: boolean };
type ItemKind = "row" | "uncommitted" | "lock" | "in_flight" | "commit" | "cached" | "call";
type Change = { kind: ItemKind; item: string; before: Fields | null; after: Fields | null };
type Premise = { subject: string; text: string; location: Place };
type CycleEdge = { from: string; to: string; kind: string; explanation: string; steps: number[] };
type Cycle = { name: string; edges: CycleEdge[] };

interface Trace {
  bare: boolean;
  conclusion: string;
  bounds: Bounds | null;
  maybe_longer: boolean;
  lanes: Lane[];
  frames: Frame[];
  declared: Premise[];
  assumed: Premise[];
  cycle: Cycle | null;
  scenario: string | null;
  assertion: { location: Place; text: string; explanation: string[] } | null;
  remarks: string[];
}

interface Frame {
  actor: string;
  description: string;
  fault: string | null;
  clash: boolean;
  in_transaction: boolean;
  ending: string | null;
  arrows: Arrow[];
  values: { title: string; fields: Fields }[];
  choices: { question: string; answer: string }[];
  changes: Change[];
  details: string[];
  variables: Fields;
  location: Place | null;
}

type ViewKey = "system" | "box" | "operation" | "obligation" | "trace" | "step" | "file" | "line";
type Route = Partial<Record<ViewKey | "explore" | "model" | "path", string>>;

/** What a player's steps belong to. */
interface Stepping {
  /** The link to a step, from 0. */
  href(index: number): string;
  go(index: number): void;
  /** The lowest index: -1 if there is a state before the first step. */
  first: number;
  header: Child;
  below?: Child;
  notes?: Child;
}
