import { defineConfig } from 'vitest/config';
import unit from '../../vitest.config.js';

export default defineConfig({
  resolve: unit.resolve,
  test: { ...unit.test, include: ['*.check.js'], setupFiles: ['../support/setup.js'], maxWorkers: 4 },
});
