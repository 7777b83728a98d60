crdlift:
  settle: 1s
