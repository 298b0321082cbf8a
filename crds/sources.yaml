# Made from the resource models by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sources.headrace.dev
spec:
  group: headrace.dev
  scope: Namespaced
  names:
    kind: Source
    plural: sources
    singular: source
    shortNames:
    - hsrc
    categories:
    - headrace
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Routed
      type: string
      jsonPath: .status.conditions[?(@.type=="Routed")].status
    - name: Runs on
      type: string
      jsonPath: .status.runsOn
    - name: Rate
      type: string
      jsonPath: .status.rate
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Last error
      type: string
      jsonPath: .status.problem
    schema:
      openAPIV3Schema:
        type: object
        description: A Source reads one device or server and publishes its readings on the bus.
        required:
        - spec
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
            properties:
              name:
                type: string
                pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                maxLength: 63
          spec:
            description: A Source reads one device or server and publishes its readings on the bus.
            properties:
              storage:
                properties:
                  size:
                    description: How much to claim, such as 10Gi.
                    pattern: ^[0-9]+(\.[0-9]+)?(m|k|M|G|T|P|Ki|Mi|Gi|Ti|Pi)?$
                    x-kubernetes-int-or-string: true
                  storageClassName:
                    type: string
                    description: Defaults to the cluster's default class.
                required:
                - size
                type: object
                description: In a cluster, claim a volume at /data, the pod's working folder. It is never deleted.
              resources:
                properties:
                  requests:
                    description: 'What the container is guaranteed, by resource: cpu, memory.'
                    type: object
                    additionalProperties:
                      pattern: ^[0-9]+(\.[0-9]+)?(m|k|M|G|T|P|Ki|Mi|Gi|Ti|Pi)?$
                      x-kubernetes-int-or-string: true
                  limits:
                    description: The most that it may use.
                    type: object
                    additionalProperties:
                      pattern: ^[0-9]+(\.[0-9]+)?(m|k|M|G|T|P|Ki|Mi|Gi|Ti|Pi)?$
                      x-kubernetes-int-or-string: true
                type: object
                description: In a cluster, replaces the chart's `workers.resources`.
              nodeSelector:
                description: In a cluster, labels that the pod's node must have.
                type: object
                additionalProperties:
                  type: string
              tolerations:
                description: In a cluster, the pod's tolerations.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 64
                type: array
              serviceAccountName:
                minLength: 1
                type: string
                description: In a cluster, the pod's identity, as for a cloud's storage.
              volumes:
                description: In a cluster, more volumes for the pod.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 64
                type: array
              volumeMounts:
                description: In a cluster, where those volumes are mounted.
                items:
                  properties:
                    name:
                      description: An entry of `volumes`.
                      minLength: 1
                      type: string
                    mountPath:
                      description: Where it appears in the container.
                      pattern: ^/
                      type: string
                    subPath:
                      minLength: 1
                      type: string
                      description: Mount only this part of the volume.
                    readOnly:
                      description: 'Forbid writing to it. Default: false.'
                      type: boolean
                  required:
                  - name
                  - mountPath
                  type: object
                maxItems: 64
                type: array
              plugin:
                description: Use a connector from another Python package.
                properties:
                  name:
                    description: Its entry point.
                    pattern: ^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$
                    type: string
                  image:
                    minLength: 1
                    type: string
                    description: In a cluster, an image that has Headrace and the package.
                  properties:
                    type: object
                    description: Its settings. The plugin checks them when it starts.
                    x-kubernetes-preserve-unknown-fields: true
                  propertiesFrom:
                    description: More settings, each read from a Secret or a ConfigMap.
                    maxProperties: 64
                    type: object
                    additionalProperties:
                      description: Where to read a value that is secret or long.
                      properties:
                        secretKeyRef:
                          properties:
                            name:
                              description: The name of the Secret or ConfigMap, in the same namespace.
                              minLength: 1
                              type: string
                            key:
                              description: The entry to read.
                              minLength: 1
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          description: An entry of a Secret.
                        configMapKeyRef:
                          properties:
                            name:
                              description: The name of the Secret or ConfigMap, in the same namespace.
                              minLength: 1
                              type: string
                            key:
                              description: The entry to read.
                              minLength: 1
                              type: string
                          required:
                          - name
                          - key
                          type: object
                          description: An entry of a ConfigMap.
                      type: object
                      x-kubernetes-validations:
                      - message: 'set exactly one of: secretKeyRef, configMapKeyRef'
                        rule: '(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) == 1'
                required:
                - name
                type: object
              tenant:
                description: 'The tenant stamped on every reading. Default: "default".'
                maxLength: 253
                minLength: 1
                type: string
              device:
                minLength: 1
                type: string
                description: The device in topics and identities. Defaults to the Source's name.
              tags:
                description: Metadata copied into every envelope, such as site or line.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              opcua:
                description: Subscribe to an OPC UA server.
                properties:
                  id:
                    type: string
                    description: The instance level of the topics. Defaults to the Source's name.
                  endpoint:
                    description: The server's address, such as opc.tcp://plc:4840.
                    type: string
                  user:
                    description: Sign in with a name and password instead of anonymously.
                    properties:
                      username:
                        description: The account's name on the server.
                        minLength: 1
                        type: string
                      password:
                        type: string
                        description: The password, readable by all who can read this resource or the bus. Prefer passwordFrom.
                      passwordFrom:
                        description: Where to read the password.
                        properties:
                          secretKeyRef:
                            properties:
                              name:
                                description: The name of the Secret or ConfigMap, in the same namespace.
                                minLength: 1
                                type: string
                              key:
                                description: The entry to read.
                                minLength: 1
                                type: string
                            required:
                            - name
                            - key
                            type: object
                            description: An entry of a Secret.
                          configMapKeyRef:
                            properties:
                              name:
                                description: The name of the Secret or ConfigMap, in the same namespace.
                                minLength: 1
                                type: string
                              key:
                                description: The entry to read.
                                minLength: 1
                                type: string
                            required:
                            - name
                            - key
                            type: object
                            description: An entry of a ConfigMap.
                        type: object
                        x-kubernetes-validations:
                        - message: 'set exactly one of: secretKeyRef, configMapKeyRef'
                          rule: '(has(self.secretKeyRef) ? 1 : 0) + (has(self.configMapKeyRef) ? 1 : 0) == 1'
                    required:
                    - username
                    type: object
                    x-kubernetes-validations:
                    - message: 'set exactly one of: password, passwordFrom'
                      rule: '(has(self.password) ? 1 : 0) + (has(self.passwordFrom) ? 1 : 0) == 1'
                  timeoutMs:
                    description: 'How long the server may take to answer before the connection counts as lost. Default: 10000.'
                    maximum: 86400000
                    minimum: 1
                    type: integer
                  publish:
                    description: Batching, and refreshing of steady values.
                    properties:
                      batchMs:
                        description: "Collect each signal's samples for this long into one message. 0 sends them one by one. Default: 0."
                        maximum: 86400000
                        minimum: 0
                        type: integer
                      refreshEvery:
                        pattern: ^([0-9]{1,9})(ms|s|m|h|d)$
                        type: string
                        description: Publish a value again when it has not changed for this long.
                    type: object
                  subscriptions:
                    description: What to monitor. A variable that several of them select belongs to the first.
                    items:
                      description: Variables whose changes the server sends together.
                      properties:
                        id:
                          minLength: 1
                          type: string
                          description: Names this subscription in status. Defaults to its position.
                        publishIntervalMs:
                          description: 'How often the server sends the changes it has queued. Default: 1000.'
                          maximum: 86400000
                          minimum: 1
                          type: integer
                        samplingRateMs:
                          description: 'How often the server looks at each value. 0 asks for its fastest rate. Default: 0.'
                          maximum: 86400000
                          minimum: 0
                          type: integer
                        queueSize:
                          description: 'How many changes of one variable the server keeps between two sendings. Default: 100.'
                          maximum: 1000000
                          minimum: 1
                          type: integer
                        deadband:
                          description: Have the server leave out small changes.
                          properties:
                            type:
                              description: "Absolute is in the value's own unit. Percent is of the node's engineering range. Default: \"None\"."
                              enum:
                              - None
                              - Absolute
                              - Percent
                              type: string
                            value:
                              description: 'The size of the band. Default: 0.'
                              minimum: 0
                              type: number
                          type: object
                        metadata:
                          description: Describes this subscription's variables, over what the server says.
                          properties:
                            name:
                              maxLength: 1024
                              type: string
                              description: A name for people. Defaults to the signal's.
                            class:
                              maxLength: 1024
                              type: string
                              description: What kind of point it is, such as a Brick class.
                            equipment:
                              maxLength: 1024
                              type: string
                              description: The machine that it belongs to.
                            location:
                              maxLength: 1024
                              type: string
                              description: Where it is.
                            unit:
                              maxLength: 1024
                              type: string
                              description: The unit of its values.
                            protocolUnit:
                              maxLength: 1024
                              type: string
                              description: The unit as the device itself gives it.
                            type:
                              enum:
                              - enum
                              - datetime
                              type: string
                              description: What JSON cannot tell. Whole numbers that have `states` count as enum without it.
                            states:
                              maxProperties: 4096
                              type: object
                              description: The text of each state, by its number. A boolean's are 0 and 1.
                              additionalProperties:
                                maxLength: 1024
                                type: string
                          type: object
                        nodes:
                          description: Node ids, such as nsu=urn:plant;s=Oil or ns=2;i=44.
                          items:
                            type: string
                          type: array
                        include:
                          description: Browse the server and take the variables that match. The first match gives the settings.
                          items:
                            description: Selects variables by identifier, browse name or display name.
                            properties:
                              namespaceUri:
                                minLength: 1
                                type: string
                                description: The namespace, by a name that stays the same when the server renumbers them.
                              namespace:
                                description: 'The namespace by index, used when there is no namespaceUri. Default: 0.'
                                maximum: 65535
                                minimum: 0
                                type: integer
                              match:
                                description: 'A regular expression that must match the whole text. Default: ".*".'
                                type: string
                              samplingRateMs:
                                maximum: 86400000
                                minimum: 0
                                type: integer
                                description: Replaces the subscription's samplingRateMs for these variables.
                              queueSize:
                                maximum: 1000000
                                minimum: 1
                                type: integer
                                description: Replaces the subscription's queueSize for these variables.
                              deadband:
                                description: Replaces the subscription's deadband for these variables.
                                properties:
                                  type:
                                    description: "Absolute is in the value's own unit. Percent is of the node's engineering range. Default: \"None\"."
                                    enum:
                                    - None
                                    - Absolute
                                    - Percent
                                    type: string
                                  value:
                                    description: 'The size of the band. Default: 0.'
                                    minimum: 0
                                    type: number
                                type: object
                              metadata:
                                description: Describes these variables, over what the server and the subscription say.
                                properties:
                                  name:
                                    maxLength: 1024
                                    type: string
                                    description: A name for people. Defaults to the signal's.
                                  class:
                                    maxLength: 1024
                                    type: string
                                    description: What kind of point it is, such as a Brick class.
                                  equipment:
                                    maxLength: 1024
                                    type: string
                                    description: The machine that it belongs to.
                                  location:
                                    maxLength: 1024
                                    type: string
                                    description: Where it is.
                                  unit:
                                    maxLength: 1024
                                    type: string
                                    description: The unit of its values.
                                  protocolUnit:
                                    maxLength: 1024
                                    type: string
                                    description: The unit as the device itself gives it.
                                  type:
                                    enum:
                                    - enum
                                    - datetime
                                    type: string
                                    description: What JSON cannot tell. Whole numbers that have `states` count as enum without it.
                                  states:
                                    maxProperties: 4096
                                    type: object
                                    description: The text of each state, by its number. A boolean's are 0 and 1.
                                    additionalProperties:
                                      maxLength: 1024
                                      type: string
                                type: object
                            type: object
                          maxItems: 1024
                          type: array
                        exclude:
                          description: Leave out browsed variables whose identifier matches.
                          items:
                            description: Selects variables of one namespace.
                            properties:
                              namespaceUri:
                                minLength: 1
                                type: string
                                description: The namespace, by a name that stays the same when the server renumbers them.
                              namespace:
                                description: 'The namespace by index, used when there is no namespaceUri. Default: 0.'
                                maximum: 65535
                                minimum: 0
                                type: integer
                              match:
                                description: 'A regular expression that must match the whole text. Default: ".*".'
                                type: string
                            type: object
                          type: array
                      type: object
                    maxItems: 1024
                    minItems: 1
                    type: array
                required:
                - endpoint
                - subscriptions
                type: object
              modbus:
                description: Poll a Modbus device.
                properties:
                  id:
                    type: string
                    description: The instance level of the topics. Defaults to the Source's name.
                  transport:
                    description: 'How the device is reached. Default: "tcp".'
                    type: string
                    enum:
                    - tcp
                  host:
                    description: The host name or IP address of the device or its gateway.
                    type: string
                  port:
                    description: 'Its TCP port. Default: 502.'
                    maximum: 65535
                    minimum: 1
                    type: integer
                  unitId:
                    description: 'The unit to ask, for poll groups that name none. Default: 1.'
                    maximum: 255
                    minimum: 0
                    type: integer
                  timeoutMs:
                    description: 'How long to wait for a connection, and for each answer. Default: 1000.'
                    maximum: 86400000
                    minimum: 1
                    type: integer
                  publish:
                    description: Batching, and refreshing of steady values.
                    properties:
                      batchMs:
                        description: "Collect each signal's samples for this long into one message. 0 sends them one by one. Default: 0."
                        maximum: 86400000
                        minimum: 0
                        type: integer
                      refreshEvery:
                        pattern: ^([0-9]{1,9})(ms|s|m|h|d)$
                        type: string
                        description: Publish a value again when it has not changed for this long.
                    type: object
                  pollGroups:
                    description: What to read, and how often.
                    items:
                      description: Signals of one unit that are read at the same rate.
                      properties:
                        id:
                          minLength: 1
                          type: string
                          description: A label for those who read the manifest.
                        pollIntervalMs:
                          description: 'The time from the start of one poll to the start of the next. Default: 1000.'
                          maximum: 86400000
                          minimum: 1
                          type: integer
                        unitId:
                          maximum: 255
                          minimum: 0
                          type: integer
                          description: The unit to ask, behind a gateway. Defaults to the connection's.
                        publishMode:
                          description: 'Whether to publish only readings that changed, or all of them. Default: "onChange".'
                          enum:
                          - onChange
                          - always
                          type: string
                        maxGap:
                          description: 'How many unused addresses one request may span to fetch two signals together. Default: 0.'
                          maximum: 2000
                          minimum: 0
                          type: integer
                        signals:
                          description: What to read.
                          items:
                            description: One value in a device's tables.
                            properties:
                              name:
                                description: The signal's name, and the last level of its topic.
                                minLength: 1
                                type: string
                              table:
                                description: The table that holds it.
                                enum:
                                - coil
                                - discrete
                                - holding
                                - input
                                type: string
                              address:
                                description: 'Its first register or its bit, counted from 0: 40001 in a manual is holding address 0.'
                                maximum: 65535
                                minimum: 0
                                type: integer
                              type:
                                enum:
                                - bool
                                - uint16
                                - int16
                                - uint32
                                - int32
                                - uint64
                                - int64
                                - float32
                                - float64
                                - string
                                type: string
                                description: How to read it. Defaults to uint16 for registers. Coils and discrete inputs are bool.
                              count:
                                maximum: 125
                                minimum: 1
                                type: integer
                                description: The length of a string, in registers of two bytes.
                              bit:
                                maximum: 15
                                minimum: 0
                                type: integer
                                description: For a bool in a register, which bit. Defaults to 0, the least significant.
                              wordOrder:
                                description: 'little when the device puts the least significant register first. Default: "big".'
                                enum:
                                - big
                                - little
                                type: string
                              byteOrder:
                                description: 'little when the device swaps the two bytes of each register. Default: "big".'
                                enum:
                                - big
                                - little
                                type: string
                              scale:
                                description: 'Multiplies the number that was read. Default: 1.'
                                type: number
                              offset:
                                description: 'Added after scaling. Default: 0.'
                                type: number
                              deadband:
                                description: Leave out small changes of a number.
                                properties:
                                  type:
                                    description: "absolute is in the scaled value's unit. percent is of the last published value. Default: \"none\"."
                                    enum:
                                    - none
                                    - absolute
                                    - percent
                                    type: string
                                  value:
                                    description: 'The smallest change that is published. Default: 0.'
                                    minimum: 0
                                    type: number
                                type: object
                              metadata:
                                description: Its unit, its states and so on, for the Destinations that store them.
                                properties:
                                  name:
                                    maxLength: 1024
                                    type: string
                                    description: A name for people. Defaults to the signal's.
                                  class:
                                    maxLength: 1024
                                    type: string
                                    description: What kind of point it is, such as a Brick class.
                                  equipment:
                                    maxLength: 1024
                                    type: string
                                    description: The machine that it belongs to.
                                  location:
                                    maxLength: 1024
                                    type: string
                                    description: Where it is.
                                  unit:
                                    maxLength: 1024
                                    type: string
                                    description: The unit of its values.
                                  protocolUnit:
                                    maxLength: 1024
                                    type: string
                                    description: The unit as the device itself gives it.
                                  type:
                                    enum:
                                    - enum
                                    - datetime
                                    type: string
                                    description: What JSON cannot tell. Whole numbers that have `states` count as enum without it.
                                  states:
                                    maxProperties: 4096
                                    type: object
                                    description: The text of each state, by its number. A boolean's are 0 and 1.
                                    additionalProperties:
                                      maxLength: 1024
                                      type: string
                                type: object
                            required:
                            - name
                            - table
                            - address
                            type: object
                          minItems: 1
                          type: array
                      required:
                      - signals
                      type: object
                    minItems: 1
                    type: array
                required:
                - host
                - pollGroups
                type: object
            type: object
            x-kubernetes-validations:
            - message: 'set exactly one of: opcua, modbus, plugin'
              rule: '(has(self.opcua) ? 1 : 0) + (has(self.modbus) ? 1 : 0) + (has(self.plugin) ? 1 : 0) == 1'
          status:
            description: What the workers report. Measurements are renewed at most every 30 seconds.
            properties:
              observedGeneration:
                type: integer
                description: The generation that the operator has seen.
              conditions:
                description: The standard conditions.
                items:
                  properties:
                    type:
                      description: 'Ready: data can flow now. Accepted: this spec is in the plan. Routed: Routes take it.'
                      type: string
                    status:
                      description: Unknown where no worker reports.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    message:
                      description: 'The cause, in full. Default: "".'
                      type: string
                    observedGeneration:
                      description: The generation that this is about.
                      type: integer
                    lastTransitionTime:
                      description: When `status` last changed.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
              runsOn:
                type: string
                description: A Route's service, or a Source's or Destination's connector.
              problem:
                type: string
                description: The cause of the first condition that is not True, else `lastError`.
              measuredAt:
                type: string
                description: When the fields below last changed.
              rate:
                type: string
                description: Messages taken in per second.
              lag:
                type: integer
                description: Records that wait to be read.
              counts:
                description: What has become of the messages so far.
                type: object
                additionalProperties:
                  type: integer
              openWindows:
                type: integer
                description: Windows that have not closed yet.
              failing:
                description: The first few signals or inputs that give nothing good, with their causes.
                type: object
                additionalProperties:
                  type: string
              lastError:
                type: string
                description: The latest dead letter, loss or failure, with its time.
            type: object
