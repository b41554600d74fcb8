backend: hami
reservation:
  timeout: 1m30s
dra: {drivers: [a, "b"]}
