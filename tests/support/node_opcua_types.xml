<?xml version="1.0" encoding="utf-8"?>
<UANodeSet xmlns="http://opcfoundation.org/UA/2011/03/UANodeSet.xsd">
  <NamespaceUris><Uri>urn:plant:types</Uri></NamespaceUris>
  <UADataType NodeId="ns=1;i=1" BrowseName="1:Phase">
    <DisplayName>Phase</DisplayName>
    <References>
      <Reference ReferenceType="i=45" IsForward="false">i=29</Reference>
    </References>
    <Definition Name="1:Phase">
      <Field Name="Heat" Value="1"/>
      <Field Name="Cool" Value="7"/>
    </Definition>
  </UADataType>
  <UADataType NodeId="ns=1;i=2" BrowseName="1:Step">
    <DisplayName>Step</DisplayName>
    <References>
      <Reference ReferenceType="i=45" IsForward="false">i=22</Reference>
      <Reference ReferenceType="i=38">ns=1;i=102</Reference>
    </References>
    <Definition Name="1:Step">
      <Field Name="Seconds" DataType="i=290"/>
      <Field Name="Phase" DataType="ns=1;i=1"/>
    </Definition>
  </UADataType>
  <UAObject NodeId="ns=1;i=102" BrowseName="Default Binary">
    <DisplayName>Default Binary</DisplayName>
    <References><Reference ReferenceType="i=40">i=76</Reference></References>
  </UAObject>
  <UADataType NodeId="ns=1;i=3" BrowseName="1:TimedStep">
    <DisplayName>TimedStep</DisplayName>
    <References>
      <Reference ReferenceType="i=45" IsForward="false">ns=1;i=2</Reference>
      <Reference ReferenceType="i=38">ns=1;i=103</Reference>
    </References>
    <Definition Name="1:TimedStep">
      <Field Name="Repeats" DataType="i=5"/>
    </Definition>
  </UADataType>
  <UAObject NodeId="ns=1;i=103" BrowseName="Default Binary">
    <DisplayName>Default Binary</DisplayName>
    <References><Reference ReferenceType="i=40">i=76</Reference></References>
  </UAObject>
  <UADataType NodeId="ns=1;i=4" BrowseName="1:Recipe">
    <DisplayName>Recipe</DisplayName>
    <References>
      <Reference ReferenceType="i=45" IsForward="false">i=22</Reference>
      <Reference ReferenceType="i=38">ns=1;i=104</Reference>
    </References>
    <Definition Name="1:Recipe">
      <Field Name="Name" DataType="i=12"/>
      <Field Name="Steps" DataType="ns=1;i=2" ValueRank="1"/>
      <Field Name="Limits" DataType="i=884"/>
      <Field Name="Batch" DataType="i=7" IsOptional="true"/>
      <Field Name="Note" DataType="i=12" IsOptional="true"/>
    </Definition>
  </UADataType>
  <UAObject NodeId="ns=1;i=104" BrowseName="Default Binary">
    <DisplayName>Default Binary</DisplayName>
    <References><Reference ReferenceType="i=40">i=76</Reference></References>
  </UAObject>
  <UADataType NodeId="ns=1;i=5" BrowseName="1:Choice">
    <DisplayName>Choice</DisplayName>
    <References>
      <Reference ReferenceType="i=45" IsForward="false">i=12756</Reference>
      <Reference ReferenceType="i=38">ns=1;i=105</Reference>
    </References>
    <Definition Name="1:Choice" IsUnion="true">
      <Field Name="Number" DataType="i=6"/>
      <Field Name="Text" DataType="i=12"/>
    </Definition>
  </UADataType>
  <UAObject NodeId="ns=1;i=105" BrowseName="Default Binary">
    <DisplayName>Default Binary</DisplayName>
    <References><Reference ReferenceType="i=40">i=76</Reference></References>
  </UAObject>
</UANodeSet>
