// The widget's line to its kernel: requests, and noticing that the kernel is gone.

import type { Task } from "../report/report";
import type { Trait } from "../report/trait";

interface Traits {
  _parts: Record<string, number>;
  _tasks: Task[];
  /** The class of the text that stands in for the widget. */
  fallback_class: string;
  selection: Trait | null;
  height: number;
}

interface Reply {
  id: string;
  result?: unknown;
  error?: string;
}

interface Signal<T> {
  connect(slot: (sender: unknown, value: T) => void): void;
  disconnect(slot: (sender: unknown, value: T) => void): void;
}

/** anywidget's model. Only JupyterLab's and Notebook's managers have a `kernel`. */
export interface Model {
  get<K extends keyof Traits>(name: K): Traits[K];
  get(name: string): unknown;
  set(name: "selection", value: Trait | null): void;
  save_changes(): void;
  send(message: object): void;
  on(event: string, listener: (reply: Reply) => void): void;
  off(event: string, listener: (reply: Reply) => void): void;
  widget_manager?: { kernel?: { statusChanged?: Signal<string>; disposed?: Signal<void> } | null };
}

const FINAL_STATUSES = ["restarting", "autorestarting", "terminating", "dead"];
const GONE = "The kernel is gone. Run the cell again.";

export class Kernel {
  private readonly loss = new AbortController();
  /** It is aborted when the kernel that holds the exploration is restarted, is shut down or dies. */
  readonly gone = this.loss.signal;
  private readonly awaited = new Map<string, (reply: Reply) => void>();
  private readonly connection: NonNullable<Model["widget_manager"]>["kernel"];

  constructor(private readonly model: Model) {
    model.on("msg:custom", (reply) => {
      this.awaited.get(reply.id)?.(reply);
      this.awaited.delete(reply.id);
    });
    model.on("comm:close", this.lose);
    this.connection = model.widget_manager?.kernel;
    this.connection?.statusChanged?.connect(this.checkStatus);
    this.connection?.disposed?.connect(this.lose);
  }

  private readonly checkStatus = (_: unknown, status: string) => {
    if (FINAL_STATUSES.includes(status)) this.lose();
  };

  private readonly lose = () => {
    this.loss.abort();
    for (const [id, answer] of this.awaited) answer({ id, error: GONE });
    this.awaited.clear();
  };

  /** A message to a kernel that is gone throws, which is how other frontends let us know. */
  private attempt(send: () => void): void {
    try {
      send();
    } catch {
      this.lose();
    }
  }

  request<T>(method: string, parameters = {}): Promise<T> {
    return new Promise((resolve, reject) => {
      const id = crypto.getRandomValues(new Uint32Array(2)).join(); // every browser tab hears every reply
      this.awaited.set(id, ({ result, error }) =>
        error === undefined ? resolve(result as T) : reject(new Error(error)),
      );
      this.attempt(() => this.model.send({ id, method, parameters }));
    });
  }

  select(selection: Trait | null): void {
    this.model.set("selection", selection);
    if (!this.gone.aborted) this.attempt(() => this.model.save_changes());
  }

  dispose(): void {
    this.connection?.statusChanged?.disconnect(this.checkStatus);
    this.connection?.disposed?.disconnect(this.lose);
  }
}
