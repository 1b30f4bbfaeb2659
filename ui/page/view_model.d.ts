// The JSON form of ui/view_model.h. Rates are per second, and times are Unix seconds.

/** Goes before each number of its row: an estimate, a lower bound, or neither. */
type Mark = "~" | "≥" | "";
type Measure = "accesses" | "bytes" | "misses";

interface Chart {
  measure: Measure | "size" | "elements" | "server_time" | "stall" | "share" | "errors" | "connections";
  /** 0 if there is none in this unit. */
  threshold: number;
  points: [time: number, value: number][];
  /** The finding's, which no point need have. 0 if it is in another unit. */
  peak: number;
}

interface KeyName {
  server: string;
  key: string;
}

interface ClientName {
  name: string;
  about: string;
  share: number;
}

/** The findings of one key at one time. */
interface Incident extends KeyName {
  place: string;
  pattern: string;
  slot: number | null;
  severity: "info" | "warning" | "critical";
  kinds: ("hot" | "slow" | "storm" | "big")[];
  why: { peak: string; rest: string }[];
  when: string;
  first_seen: number;
  last_seen: number;
  clients: ClientName[];
  /** Only where they are not the same clients. */
  episode_clients: ClientName[];
  commands: string;
  /** Who waits for it, or whom it waits for. */
  waiting: string;
  advice: { lead: string; remedy: string; rest: string }[];
  charts: Chart[];
}

interface Load {
  server: string;
  mark: Mark;
  /** Over the model's span. */
  rate: number;
}

interface Key extends Load, KeyName {
  /** Live, the latest rate; of a file, the highest. Null if the timeline does not follow the key. */
  now: number | null;
  writes: number;
  bytes: number;
  misses: number;
  size: number;
  elements: number;
  /** A rate for each column of the timeline, for the measures that are not all 0. Below 0, it is not known. */
  history: Partial<Record<Measure, number[]>>;
}

interface Server extends Load {
  place: string;
  now: number;
  errors: number;
  latency: number | null;
  history: number[];
}

interface Pattern extends Load {
  pattern: string;
  bytes: number;
  misses: number;
  hit_ratio: number | null;
}

interface Client extends Load, ClientName {
  bytes: number;
}

/** What took some of a server's time. */
interface Time {
  server: string;
  kind: string;
  name: string;
  seconds: number;
  share: number;
}

interface Timeline {
  from: number;
  step: number;
  /** Packets, for each column. */
  dropped: number[];
}

interface ViewModel {
  live: boolean;
  is_history: boolean;
  /** When a live agent did. */
  started: number;
  from: number;
  to: number;
  source: string;
  key_names: string;
  caveats: string[];
  warnings: string[];
  /** What to say in place of a list that is empty. */
  empty: Record<"findings" | "keys" | "traffic" | "ended" | "time", string>;
  health: [name: string, value: string][];
  timeline: Timeline;
  findings: Incident[];
  findings_omitted: number;
  ended: Incident[];
  servers: Server[];
  keys: Key[];
  patterns: Pattern[];
  clients: Client[];
  time: Time[];
  /** Why it is measured only in part. */
  time_notes: string[];
}
