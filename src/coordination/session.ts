import { badInput } from '../model/errors.js';
import type { Project } from '../project/project.js';
import { FileStore } from './file-store.js';
import type { Store } from './store.js';

/** A project and the store that its config names. The store is opened when first used. */
export class Session {
  private opened: Promise<Store> | undefined;

  constructor(readonly project: Project) {}

  store(): Promise<Store> {
    this.opened ??= openStore(this.project);
    return this.opened;
  }

  async close(): Promise<void> {
    const store = await this.opened?.catch(() => undefined);
    this.opened = undefined;
    store?.close();
  }
}

export async function openStore(project: Project): Promise<Store> {
  const { namespace } = project.config.redis;
  // Harnesses pass a variable that is not set on as its own name.
  const url = process.env.HERMES_STATE_REDIS_URL?.replace(/^\$.*/, '') || project.config.redis.url;
  if (!url && !namespace) return new FileStore(project);
  // A host that lacks the variable must not quietly coordinate with itself alone.
  if (!url)
    throw badInput(
      'coordination.namespace is set, but no Redis URL is',
      'set HERMES_STATE_REDIS_URL, or coordination.url in the config',
    );
  if (!namespace) {
    throw badInput(
      'Redis is configured, but coordination.namespace is not',
      "name the project there, so that it never meets another project's claims",
    );
  }
  const { RedisStore } = await import('./redis-store.js');
  return new RedisStore(project, url, namespace);
}
