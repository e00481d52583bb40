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
}

type Bounds = Record<"requests" | "crashes" | "duplicates" | "keys", number>;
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

type NodeKind = "service" | "operation" | "topic" | "outbox" | "data" | "machine" | "external";
type NodeName = { kind: NodeKind; id: string };

interface GraphNode extends NodeName {
  service: string | null;
  entry: boolean;
  holds: string[];
  details: string[];
  location: Place;
}

interface GraphEdge {
  from: NodeName;
  to: NodeName;
  flow: "message" | "request" | "storage";
  labels: string[];
}

type Graph = { nodes: GraphNode[]; edges: GraphEdge[] };
type Layout = { box(node: GraphNode): Box; points(edge: GraphEdge): Point[] };
type Verdict = { status: Status | ""; mark: string; caption: string };
type Scope = { name: string; cards: Card[]; details?: Child; clear?: () => void };
type Program = { operation: string; inputs: Line[]; steps: Line[] };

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
type ItemKind = "row" | "uncommitted" | "lock" | "in_flight" | "commit";
type Change = { kind: ItemKind; item: string; before: Fields | null; after: Fields | null };
type Premise = { text: string; location: Place };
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
  location: Place | null;
}

type Route = Partial<Record<"operation" | "obligation" | "trace" | "step" | "file" | "line", string>>;
