import { normalize } from 'node:path';
import * as z from 'zod';
import { badInput } from '../model/errors.js';
import { listed, MAX_ANSWER, READ_ONLY, required, TOKEN, type Toolbox } from './toolbox.js';

// Shown as text, which is shorter than a choice of two types. A number is seconds.
const duration = z.preprocess((given) => (typeof given === 'number' ? String(given) : given), z.string());
const path = z.string().describe('From the project root');

export function addCoordinationTools(tools: Toolbox): void {
  const agent = tools.agentInput;
  tools.add('claim', {
    description:
      'Make a side effect happen once across agents. Do it only if take succeeds. Then say done, or fail if it surely did not happen.',
    input: {
      agent,
      action: z.enum(['take', 'done', 'fail']),
      key: z.string().describe('As any agent would spell it: comment-pr-47'),
      ttl: duration.optional().describe('Default 1h'),
    },
    annotations: { destructiveHint: true, idempotentHint: false },
    run: async (state, { action, key, ttl, ...input }, signal) => {
      const agent = tools.agent(input.agent);
      return [
        await (action === 'take'
          ? state.takeClaim(key, { agent, ttl, signal })
          : state.endClaim(key, action === 'done' ? 'done' : 'failed', { agent })),
      ];
    },
  });
  tools.add('lease', {
    description:
      'Reserve a file or folder before you read it to change it. renew and release need the token that acquire gives.',
    input: {
      agent,
      action: z.enum(['acquire', 'renew', 'release']),
      path,
      token: TOKEN,
      ttl: duration.optional().describe('As in 5m'),
      wait: z.boolean().optional(),
    },
    annotations: { destructiveHint: false, idempotentHint: false },
    run: async (state, { action, path, ttl, wait = false, ...input }, cancelled) => {
      const agent = tools.agent(input.agent);
      if (action === 'acquire') {
        const lease = await state.acquireLease(path, { agent, ttl, wait });
        // Nobody will hear this token, so nobody else could end the lease.
        return [cancelled.aborted ? await state.releaseLease(path, lease) : lease];
      }
      const token = required(input.token, 'token', action);
      return [
        await (action === 'renew'
          ? state.renewLease(path, { token, ttl })
          : state.releaseLease(path, { token })),
      ];
    },
  });
  tools.add('coordination_list', {
    description: 'List leases or claims.',
    input: {
      what: z.enum(['leases', 'claims']),
      prefix: z.string().optional(),
    },
    annotations: READ_ONLY,
    run: async (state, { what, prefix = '' }) => {
      const items =
        what === 'leases'
          ? (await state.leases())
              .filter((lease) => lease.path.startsWith(prefix))
              .map((lease) => ({ ...lease, token: undefined }))
          : (await state.claims()).filter((claim) => claim.key.startsWith(prefix)).reverse();
      return listed(what, items, 'Call again with a prefix to narrow them.');
    },
  });
  // A lease keeps others out only from when it is taken, and a model may have read the file before that.
  // By reader and path: the version that was read last, whether that read stopped short, and what each agent has written since.
  const seen = new Map<string, { read: string; isShort: boolean; written: Map<string, string> }>();
  const keyOf = (path: string, reader = ''): string => `${reader}/${normalize(path)}`;
  tools.add('file_read', {
    description: 'Read a shared file and its version.',
    input: {
      agent: agent.optional(),
      path,
      offset: z.int().min(0).optional(),
    },
    annotations: READ_ONLY,
    run: async (state, { path, offset = 0, ...input }) => {
      const key = keyOf(path, tools.agentIfNamed(input.agent));
      const { content, version } = await state.read(path);
      const end = offset + MAX_ANSWER;
      const more = content.length > end;
      seen.set(key, { read: version, isShort: more, written: new Map() });
      if (offset === 0 && content.length <= end) return [{ content, version }];
      // Whoever writes back a part as if it were the whole would lose the rest.
      const note = `This is only part of ${content.length} characters. ${more ? `Call again with offset ${end}; the last part has the version.` : 'Write back all parts, not just this one.'}`;
      return [
        {
          content: content.slice(offset, end),
          version: more ? undefined : version,
          part_of: version.slice(0, 6),
        },
        note,
      ];
    },
  });
  tools.add('file_write', {
    description: "Write a whole shared file. To replace one, give file_read's version or your lease's token.",
    input: {
      agent,
      path,
      content: z.string(),
      if_version: z.string().optional(),
      token: TOKEN,
    },
    annotations: { destructiveHint: true, idempotentHint: true },
    run: async (state, { path, content, token, ...input }, signal) => {
      const agent = tools.agent(input.agent);
      const known = seen.get(keyOf(path, agent)) ?? seen.get(keyOf(path));
      if (known?.isShort && token !== undefined && input.if_version === undefined)
        throw badInput(
          `only a part of ${path} was read, so nothing was written`,
          'read it to its end, and write back all parts',
        );
      const last = token === undefined ? undefined : (known?.written.get(agent) ?? known?.read);
      const written = await state.write(path, content, {
        agent,
        ifVersion: input.if_version ?? last,
        token,
        signal,
      });
      known?.written.set(agent, written.version);
      return [written];
    },
  });
  tools.add('rate', {
    description: "Share an API's rate limit: take before each request, and pause after a 429.",
    input: {
      action: z.enum(['take', 'pause']),
      bucket: z.string().describe('Its name in the config'),
      tokens: z.number().optional(),
      wait: z.boolean().optional(),
      duration: duration.optional().describe('As in 30s'),
    },
    annotations: { destructiveHint: false, idempotentHint: false },
    run: async (state, { action, bucket, duration, ...options }) => {
      if (action === 'take') return [await state.takeTokens(bucket, options)];
      await state.pauseBucket(bucket, required(duration, 'duration', action));
      return [{ name: bucket, paused: duration }];
    },
  });
}
