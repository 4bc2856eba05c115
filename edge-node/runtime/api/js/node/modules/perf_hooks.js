export default { performance, Performance, PerformanceEntry };
