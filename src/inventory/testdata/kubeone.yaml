apiVersion: kubeone.k8c.io/v1beta2
kind: KubeOneCluster
name: demo
versions:
  kubernetes: 1.34.3
cloudProvider:
  none: {}
controlPlane:
  hosts:
    - publicAddress: 203.0.113.1
      privateAddress: 192.0.2.1
      hostname: cp1
      sshUsername: ops
      sshPort: 2222
      sshPrivateKeyFile: ~/.ssh/demo
    - privateAddress: 192.0.2.2
      bastion: 203.0.113.9
      bastionUser: jump
      bastionPrivateKeyFile: /keys/jump
staticWorkers:
  hosts:
    - privateAddress: 192.0.2.50
