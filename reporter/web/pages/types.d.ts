// The API's replies, as far as the pages use them. docs/output.md describes them.

interface Session {
  user: string | null;
  admin: boolean;
  admitted: boolean;
  login: string;
  exposed: boolean;
  logout_url: string | null;
  private: boolean;
  peers: string[];
  banner: string | null;
  poll_seconds: number;
  idle_below: number;
  timezone: string;
  version: string;
}

interface Labels {
  language: string;
  labels: Record<string, string>;
  languages: { code: string; name: string }[];
}

interface LiveReply {
  age: number;
  clusters?: LiveCluster[];
  warnings: string[];
  warning_codes: string[];
}

interface Counts {
  free: number;
  used: number;
  unavailable: number;
  total: number;
}

interface TypeCounts extends Counts {
  type: string | null;
  queued?: number | null;
  typical_wait_seconds?: number | null;
}

/** The activities are in percent, and the shares from 0 to 1. */
interface Activity {
  sm_activity: number | null;
  tensor_activity: number | null;
  memory_activity: number | null;
  power_share: number | null;
  throttled_share?: number | null;
}

interface LiveGpu extends Activity {
  throttled: boolean | null;
  index: number | null;
  type: string | null;
  status: "free" | "used" | "unavailable";
  sick: boolean;
  utilisation: number | null;
  idle: boolean | null;
  shared: boolean;
  memory_used_mib: number | null;
  memory_total_mib: number | null;
  holders: { job: number | null; user: string; display_id: string }[];
}

interface LiveNode {
  name: string;
  state: string;
  reason: string | null;
  reservation: string | null;
  cpus_free: number | null;
  memory_free_mib: number | null;
  partitions: string[];
  gpus: LiveGpu[];
  faults: { description: string; since: string | null }[];
}

interface LiveCluster extends Counts {
  name: string;
  kind: "slurm" | "server" | null;
  error: string | null;
  error_code: string | null;
  stale: boolean;
  stale_since: string | null;
  queued: number | null;
  queued_jobs: number | null;
  ways?: FreeWay[];
  types: TypeCounts[];
  partitions: { name: string; types: TypeCounts[] }[];
  reservations: { name: string; start: string; end: string; maintenance: boolean; nodes: string }[];
  nodes: LiveNode[];
  jobs?: { id: number | null; display_id: string; name: string; user: string; start: string | null; state: string }[];
}

interface Forecast {
  expected_start: string | null;
  expected_from: "history" | "slurm" | "time_limits" | null;
  slurm_start: string | null;
  likely_from: string | null;
  likely_to: string | null;
  last_task_start?: string | null;
}

interface OtherLimit {
  cluster: string;
  description: string;
  shared: boolean;
  used: number | null;
  left: number | null;
}

interface FreeWay {
  sbatch: string[];
  free: number;
  preemptible: number;
  allowed: number | null;
}

interface FitOption {
  partition: string;
  type: string | null;
  nodes: string[];
  command: string;
  notes: string[];
}

interface FitCluster extends LiveCluster, Forecast {
  options?: FitOption[];
  alternatives?: FitOption[];
  explanation?: string[];
  note?: string | null;
}

interface Fit {
  verdict: "now" | "later" | "never" | "unknown";
  headline: string;
  clusters: FitCluster[];
  warnings: string[];
}

interface PendingJob extends Forecast {
  cluster: string;
  display_id: string;
  name: string | null;
  user: string;
  type: string | null;
  gpus: number | null;
  tasks: number;
  wait_seconds: number | null;
  jobs_ahead: number | null;
  explanation: string;
  cause?: string;
  fix?: string | null;
  fix_command?: string | null;
  stale?: boolean;
  can_start: boolean;
  suggestions: { change: string; command: string | null }[];
}

type Numbers<Key extends string> = Record<Key, number | null>;

interface Allowance
  extends Numbers<`${"limit" | "used" | "committed" | "left"}_gpu_hours` | `${"limit" | "used" | "left"}_gpus`>,
    Numbers<"limit_gpus_per_job" | "limit_gpu_hours_per_job" | "fair_share"> {
  cluster: string;
  account: string | null;
  qos: string | null;
  user: string | null;
  type: string | null;
}

interface Budget {
  user?: string;
  account?: string;
  period: string;
  from: string;
  to: string;
  unit: string;
  limit: number;
  used: number;
  committed: number;
  left: number;
  complete: boolean;
  estimate: boolean;
  used_up: boolean;
  runs_out: string | null;
  outlook: string;
  by_day?: { day: string; used: number }[];
}

interface BillLine extends Numbers<"rate" | "amount"> {
  kind: string;
  item: string;
  note: string | null;
  account: string;
  quantity: number;
}

interface Bill {
  period: string;
  closed: string | null;
  currency: string | null;
  statements: {
    account: string;
    total: number | null;
    complete: boolean;
    estimate: boolean;
    problems: string[];
    lines: BillLine[];
    not_charged: { reason: string; gpu_hours: number }[];
  }[];
  warnings: string[];
}

interface Waits extends Numbers<`${"median" | "p90" | "max"}_wait_seconds` | "size"> {
  jobs: number;
  day: string;
  type: string | null;
  account: string | null;
  partition: string | null;
  user: string | null;
  qos: string | null;
}

interface Demand
  extends Numbers<"gpus" | "held" | "queued" | "peak_queued" | "out_of_service" | "full_share" | "free_while_waiting">,
    Numbers<`free_for_${"cpus_or_memory" | "limits" | "reservations" | "other_causes" | "unknown_causes"}`> {
  cluster: string;
  type: string | null;
  period: string;
  doubts: string;
  queued_lower_bound: boolean;
  held_lower_bound: boolean;
}

interface Figures extends Activity {
  gpu_hours: number | null;
  cpu_hours: number | null;
  jobs: number;
  lower_bound: boolean;
  complete: boolean;
  doubts: string;
  measured_estimate: boolean;
  provisional: boolean;
  utilisation: number | null;
  idle_gpu_hours: number | null;
  measured_gpu_hours: number;
  measured_share: number;
  cost?: number | null;
}

type UsageKey =
  | "user"
  | "account"
  | "type"
  | "partition"
  | "qos"
  | "state"
  | "node"
  | "gpu"
  | "cluster"
  | "day"
  | "week"
  | "month"
  | "quarter"
  | "year";

interface UsageRow extends Figures, Record<UsageKey, string | null> {
  day: string;
  capacity_share?: number | null;
  limited_to?: string | null;
  peak_gpus: number;
  peak_cpus: number | null;
  summed_gpus: number;
  summed_cpus: number | null;
}

interface Ending {
  end: string | null;
  end_estimated: boolean;
  end_lost?: boolean;
}

interface JobRun extends Figures, Ending {
  state: string | null;
  cluster: string;
  display_id: string;
  name: string | null;
  user: string;
  start: string | null;
  peak_memory_mib: number | null;
  nodes: { name: string | null }[];
}

interface JudgedRun extends JobRun {
  account: string | null;
  partition: string | null;
  qos: string | null;
  wait_seconds: number | null;
  energy_kwh: number | null;
  energy_measured_share: number;
  cause?: string | null;
  summary?: string;
  evidence?: string[];
  next_time?: string | null;
  next_time_reason?: string | null;
  next_time_checked?: boolean;
  exit_code?: number | null;
  time_limit_seconds?: number | null;
  cpu_efficiency?: number | null;
  peak_host_memory_mib?: number | null;
  host_memory_mib?: number | null;
  now?: {
    gpus: {
      node: string;
      index: number | null;
      utilisation: number | null;
      memory_used_mib: number | null;
      power_watts: number | null;
      temperature: number | null;
    }[];
  };
  findings: { kind: string; text: string }[] | null;
  use_over_time: {
    start: string;
    step_seconds: number;
    utilisation: (number | null)[];
    gpus: { node: string; index: number; utilisation: (number | null)[] | null }[];
  } | null;
  nodes: {
    name: string | null;
    devices: (Activity & { index: number; type: string | null; utilisation: number | null; peak_memory_mib: number | null })[];
  }[];
}

interface Suspect {
  cluster: string;
  node: string;
  index: number | null;
  uuid: string | null;
  jobs: number;
  failed: number;
  expected_failed: number;
  users: number;
}

interface JobsAndHours {
  jobs: number;
  gpu_hours: number | null;
  lower_bound: boolean;
}

interface Causes {
  causes: (JobsAndHours & { cause: string })[];
  running: JobsAndHours;
  unknown: JobsAndHours;
  lost_gpu_hours: number;
}

interface Failures extends Causes {
  limited_to?: string;
  rows: (Causes & Partial<Record<"user" | "account" | "type" | "node", string | null>>)[];
  interruptions: { min_gpus: number; max_gpus: number; hours: number; interruptions: number; mean_hours_between: number | null }[];
  suspects: Suspect[] | null;
  warnings: string[];
}

interface CardFaults {
  uuid: string | null;
  out_of_service_hours: number;
  jobs_hit: number;
  faults: {
    cluster: string;
    node: string;
    slurm_index: number | null;
    text: string;
    since: string;
    until: string | null;
    jobs: { display_id: string }[];
  }[];
}

interface Usage {
  limited_to?: string;
  total: UsageRow;
  rows: UsageRow[];
  jobs: JobRun[];
  jobs_left_out: number;
  currency?: string | null;
  budgets?: Budget[];
  warnings: string[];
}

interface Holder extends Ending {
  cluster: string;
  node: string;
  index: number | null;
  display_id: string;
  user: string;
  name: string | null;
  start: string;
  counted_until?: string;
}

interface ClosedPeriod {
  period: string;
  first_day: string;
  last_day: string;
}

interface Names extends Record<"own_accounts" | "partitions" | "qos" | "states" | "types" | "groups", string[]> {
  clusters: string[];
  users: string[];
  accounts: string[];
  led_accounts: string[] | null;
  closed_periods: ClosedPeriod[] | null;
  nodes: { cluster: string; name: string; gpus: number }[];
}

interface Server {
  has_passphrase: boolean;
  alias: string;
  hostname: string;
  port: number;
  user: string | null;
  login: "key" | "password";
  identity_file: string | null;
  conda_root: string | null;
  shared_dir: string | null;
  queue_dir: string | null;
}

interface Copy {
  id: number;
  title: string;
  step: "check" | "install" | "pack" | "send" | "unpack" | "relocate";
  done: number | null;
  path: string | null;
  warnings: string[];
  error: string | null;
  error_code: string | null;
}

interface QueueJob {
  id: number;
  state: "waiting" | "running" | "done" | "failed" | "cancelled" | "lost";
  name: string | null;
  command: string;
  gpu_count: number;
  gpus: number[];
  start: string | null;
  end: string | null;
  exit_code: number | null;
  reason: string | null;
}

interface QueueStatus {
  installed: boolean;
  running: boolean;
  directory: string;
  jobs: QueueJob[];
  warnings: string[];
}

// What a view is given. The signal fires when the view is left.
interface Page {
  root: HTMLElement;
  session: Session;
  signal: AbortSignal;
}

// The cluster to ask, and for a peer, the name that its own history has for the one that is meant.
type Place = { cluster: string; of?: string };
type Column<Row> = [title: string, cell: (row: Row) => Content, kind?: string];
type Content = Node | string | null | undefined | false | Content[];
type Query = Record<string, string | number | boolean | null | undefined>;

declare class Chart {
  constructor(canvas: HTMLCanvasElement, config: object);
  destroy(): void;
}
