# Run this after each of kubespray's playbooks, with the same inventory and flags:
#
#   ansible-playbook -i inventory/mycluster/inventory.ini harden.yml
#
# quorate runs on the machine that runs Ansible. It logs in as the inventory, --user and
# --private-key say, and changes nothing if the hosts are hardened already.
# For more flags: -e '{"quorate_args": ["--ssh-config", "ssh.conf"]}'
- name: Make a lost etcd disk fail loudly
  # The group etcd may be empty where kubeadm runs etcd.
  hosts: etcd:kube_control_plane
  gather_facts: false
  run_once: true
  vars:
    quorate_groups:
      etcd: { hosts: "{{ groups['etcd'] | default([]) }}" }
      kube_control_plane: { hosts: "{{ groups['kube_control_plane'] | default([]) }}" }
      bastion:
        { hosts: "{{ groups['bastion'] | default(groups['all'] | intersect(['bastion'])) }}" }
    # Only these leave Ansible, so no password does.
    quorate_variables:
      - ansible_connection
      - ansible_host
      - ansible_port
      - ansible_private_key_file
      - ansible_ssh_args
      - ansible_ssh_common_args
      - ansible_ssh_extra_args
      - ansible_ssh_host
      - ansible_ssh_port
      - ansible_ssh_private_key_file
      - ansible_ssh_user
      - ansible_user
      - etcd_deployment_type
  tasks:
    # A task sees --user and --private-key as variables, unless its host has its own.
    - name: Read the login from the command line
      vars:
        own: '{{ quorate_variables | select("in", hostvars[inventory_hostname]) | join(" ") }}'
      ansible.builtin.set_fact:
        quorate_hosts: {}
        quorate_login:
          ansible_user: "{{ '' if '_user' in own else ansible_user | default('', true) }}"
          ansible_private_key_file: "{{ '' if '_key_file' in own else ansible_private_key_file | default('', true) }}"

    - name: Read each host's login
      loop: "{{ quorate_groups.values() | map(attribute='hosts') | flatten | unique }}"
      vars:
        names: "{{ quorate_variables | select('in', hostvars[item]) | list }}"
        own: "{{ dict(names | zip(names | map('extract', hostvars[item]))) }}"
      ansible.builtin.set_fact:
        quorate_hosts: '{{ quorate_hosts | combine({item: quorate_login | combine(own)}) }}'

    - name: Run quorate harden
      delegate_to: localhost
      become: false
      check_mode: false
      ansible.builtin.command:
        argv: >-
          {{ [quorate_bin | default('quorate'), 'harden', '--json', '--inventory', '/dev/stdin']
             + ['--dry-run' if ansible_check_mode else '--yes']
             + quorate_args | default([]) }}
        stdin: "{{ quorate_groups | combine({'_meta': {'hostvars': quorate_hosts}}) | to_json }}"
      register: quorate_result
      changed_when: >-
        quorate_result.rc == 0 and (quorate_result.stdout | from_json).outcome != 'nothing-to-do'
