// The contract that both stores meet.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openStore } from '../../src/coordination/session.ts';
import { openProject } from '../../src/project/project.ts';
import { lacks } from '../support/programs.js';
import { project } from '../support/project.js';
import { redisConfig, redisServer } from '../support/redis.js';

const HOUR = 3_600_000;

for (const kind of ['file', 'Redis']) {
  describe.skipIf(kind === 'Redis' && lacks('redis-server'))(`the ${kind} store`, () => {
    async function connect(count = 1) {
      const { root } = project(
        kind === 'Redis' ? { 'hermes.config.yaml': redisConfig((await redisServer()).url) } : {},
      );
      const stores = await Promise.all(Array.from({ length: count }, () => openStore(openProject({ root }))));
      onTestFinished(() => stores.map((store) => store.close()));
      return stores;
    }
    const take = (store, key, rest) =>
      store.takeClaim({ key, agent: 'a', attempt: 'one', retry: true, ttl: HOUR, ...rest });

    test.each([
      ['docs', 'docs', false],
      ['docs', 'docs/a.md', false],
      ['docs/a.md', 'docs', false],
      ['.', 'docs', false],
      ['docs', 'docs2', true],
      ['docs/a.md', 'docs/b.md', true],
      ['文档 "x"', '文档 "x"/a', false],
    ])('case 19: with a lease on %s, one on %s is granted: %s', async (first, second, granted) => {
      const [store] = await connect();
      await store.acquireLease(first, 'a', HOUR);
      expect(await store.acquireLease(second, 'a', HOUR)).toMatchObject({
        ok: granted,
        record: { path: granted ? second : first },
      });
    });

    test('case 17: a lapsed lease is free, its token is dead, and tokens only grow', async () => {
      const [store] = await connect();
      const { record: old } = await store.acquireLease('f', 'a', 30);
      await sleep(60);
      expect([await store.leases(), await store.renewLease('f', old.token)]).toEqual([[], undefined]);
      const { record } = await store.acquireLease('f', 'b', HOUR);
      expect(record.token).toBeGreaterThan(old.token);
      expect(await store.releaseLease('f', old.token)).toBeUndefined();
      expect(await store.leases()).toEqual([record]);
      expect(await store.releaseLease('f')).toEqual(record);
      expect((await store.acquireLease('f', 'a', HOUR)).record.token).toBeGreaterThan(record.token);
    });

    test("case 18: renewing keeps the lease's own TTL", async () => {
      const [store] = await connect();
      const { record } = await store.acquireLease('f', 'a', 2 * HOUR);
      await sleep(20);
      const renewed = await store.renewLease('f', record.token);
      expect([renewed.ttl, renewed.token, renewed.expires > record.expires]).toEqual([
        2 * HOUR,
        record.token,
        true,
      ]);
      expect((await store.renewLease('f', record.token, HOUR)).ttl).toBe(HOUR);
    });

    test('of many who ask at once, one gets the lease and one the claim', async () => {
      const stores = await connect(12);
      const leases = await Promise.all(stores.map((store, i) => store.acquireLease('f', `a${i}`, HOUR)));
      const claims = await Promise.all(stores.map((store, i) => take(store, 'k', { attempt: `t${i}` })));
      expect([leases, claims].map((all) => all.filter(({ ok }) => ok).length)).toEqual([1, 1]);
    });

    test('a failed claim may run again, and done is for ever', async () => {
      const [store] = await connect();
      await take(store, '../k 键');
      expect((await store.endClaim({ key: '../k 键', agent: 'b', status: 'failed' })).ok).toBe(false);
      expect((await store.endClaim({ key: '../k 键', agent: 'a', status: 'failed' })).ok).toBe(true);
      expect((await take(store, '../k 键', { retry: false })).ok).toBe(false);
      expect((await take(store, '../k 键', { attempt: 'two' })).ok).toBe(true);
      expect(
        (await store.endClaim({ key: '../k 键', agent: 'a', attempt: 'one', status: 'failed' })).ok,
      ).toBe(false);
      expect((await store.endClaim({ key: '../k 键', agent: 'a', attempt: 'one', status: 'done' })).ok).toBe(
        true,
      );
      expect((await store.endClaim({ key: '../k 键', status: 'failed' })).ok).toBe(false);
      expect(await store.claims()).toMatchObject([{ key: '../k 键', status: 'done', agent: 'a' }]);
    });

    test('a claim that outlives its TTL is unknown until anyone settles it', async () => {
      const [store] = await connect();
      await take(store, 'k', { ttl: 20 });
      await sleep(50);
      expect(await take(store, 'k')).toMatchObject({ ok: false, record: { status: 'unknown' } });
      await store.endClaim({ key: 'k', agent: 'b', status: 'failed' });
      expect((await take(store, 'k')).ok).toBe(true);
    });

    test('a claim with no TTL runs as long as its runner', async () => {
      const [runner, other] = await connect(2);
      await take(runner, 'k', { ttl: undefined });
      expect((await other.claims())[0].status).toBe('running');
      expect((await other.endClaim({ key: 'k', status: 'failed' })).ok).toBe(false);
      runner.close();
      await expect.poll(async () => (await other.claims())[0].status).toBe('unknown');
    });

    test('a bucket starts full, books slots in order, and refuses for free', async () => {
      const [store] = await connect();
      const limit = { rate: 0.001, capacity: 2 };
      const hours = async (patience) => {
        const { granted, wait } = await store.book('b', limit, 1, patience);
        return [granted, Math.max(0, Math.round(wait / 1e6))];
      };
      const booked = [];
      for (const patience of [0, 0, 0, 0, 1e9, 1e9]) booked.push(await hours(patience));
      expect(booked).toEqual([
        [true, 0],
        [true, 0],
        [false, 1],
        [false, 1],
        [true, 1],
        [true, 2],
      ]);
      expect(await store.pause('b', limit, 5e6)).toBe(5e6);
      expect([await hours(0), await store.pause('b', limit, 0)]).toEqual([[false, 8], 5e6]);
    });

    test('case 20: an idle bucket holds no more than its capacity', async () => {
      const [store] = await connect();
      await store.book('b', { rate: 1e6, capacity: 2 }, 2, 0);
      await sleep(20);
      await store.book('b', { rate: 1e6, capacity: 2 }, 2, 0);
      expect((await store.book('b', { rate: 0.001, capacity: 2 }, 1, 0)).granted).toBe(false);
    });
  });
}
