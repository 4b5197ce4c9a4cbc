// Package bench measures what docs/performance.md reports.
package bench
